#include <poll.h>
#include <sys/signalfd.h>

#include <array>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/held_command.h"
#include "cli/local_recording.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/recording_flags.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

// As env and timeout have them.
constexpr int kExitOwnFailure = 125;
constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;

constexpr Duration kDefaultDuration = 10s;

struct RecordFlags {
  RecordingFlags recording;
  OutputFlags output;
  std::vector<std::string> command;
};

// The signals that end a recording early, and the end of the command, as a descriptor.
class Signals {
 public:
  Signals() {
    sigset_t watched;
    sigemptyset(&watched);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      // Under nohup, a hang-up is not meant to end anything.
      if (number != SIGHUP || action.sa_handler != SIG_IGN) sigaddset(&watched, number);
    }
    sigprocmask(SIG_BLOCK, &watched, &original_mask_);
    fd_.Reset(signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
  }

  const sigset_t& original_mask() const { return original_mask_; }

  // While this lives, the signals have their usual effect, for work that could block for ever.
  class Usual {
   public:
    explicit Usual(const Signals& signals) {
      sigprocmask(SIG_SETMASK, &signals.original_mask_, &held_);
    }
    Usual(const Usual&) = delete;
    Usual& operator=(const Usual&) = delete;
    ~Usual() { sigprocmask(SIG_SETMASK, &held_, nullptr); }

   private:
    sigset_t held_{};
  };

  // Waits a moment for a signal or for `other`, and says whether `other` is readable.
  bool Wait(int other) const {
    std::array<pollfd, 2> fds = {{{other, POLLIN}, {fd_.get(), POLLIN}}};
    poll(fds.data(), fds.size(), 250);
    return fds[0].revents != 0;
  }

  // Whether we were asked to stop. The request is passed on to `command`, unless it came from the
  // terminal, which tells the command too, except that a hang-up goes to a session's leader alone.
  bool TakeRequestToStop(const HeldCommand* command) const {
    bool asked = false;
    for (signalfd_siginfo info{}; read(fd_.get(), &info, sizeof info) == sizeof info;) {
      if (info.ssi_signo == SIGCHLD) continue;
      asked = true;
      const bool only_to_us =
          info.ssi_code != SI_KERNEL || (info.ssi_signo == SIGHUP && getsid(0) == getpid());
      if (command != nullptr && only_to_us) {
        kill(command->pid(), static_cast<int>(info.ssi_signo));
      }
    }
    return asked;
  }

 private:
  sigset_t original_mask_{};
  UniqueFd fd_;
};

Result<RecordingOptions> OptionsFrom(const RecordFlags& flags) {
  SONDE_ASSIGN(RecordingOptions options, flags.recording.Parse());
  if (flags.recording.HasTarget() == !flags.command.empty()) {
    return Fail(ErrorKind::kInvalid,
                "give one thing to record: --pid, --name, --cgroup, --all, or -- and a command");
  }
  if (flags.command.empty() && !options.duration) options.duration = kDefaultDuration;
  options.needs_kernel_frames = flags.recording.stacks && options.stacks != Stacks::kUser;
  return options;
}

// A key that only the program can set, or nothing.
std::string ProgramLabelIn(const View& view) {
  for (const auto& keys : {view.by, view.where.Keys()}) {
    for (const std::string& key : keys) {
      if (!IsBuiltInLabel(key)) return key;
    }
  }
  return "";
}

void AwaitEnd(LocalRecording& recording, const RecordingOptions& options, const Signals& signals,
              const HeldCommand* command) {
  Progress progress;
  const BootTime start = BootNow();
  std::optional<BootTime> stopping;
  while (!signals.Wait(recording.ended_fd())) {
    if (signals.TakeRequestToStop(command)) {
      // Pressing Ctrl-C twice in a hurry must not lose the profile.
      if (stopping && BootNow() - *stopping > 2s) _exit(128 + SIGINT);
      recording.Stop();
      stopping = stopping.value_or(BootNow());
    }
    if (command != nullptr) continue;  // The terminal is the command's.
    const Duration elapsed = BootNow() - start;
    progress.Update(stopping || elapsed >= *options.duration
                        ? "Naming the samples"
                        : fmt::format("Recording with {}: {}s of {}; Ctrl-C ends it early",
                                      recording.sampler(), elapsed / 1s,
                                      FormatDuration(*options.duration)));
  }
}

Status WriteOutcome(const LocalRecording::Outcome& outcome, const Target& target,
                    const Output& output, const Signals& signals) {
  const Signals::Usual usual(signals);
  if (outcome.end.ok() && !outcome.end->matched) {
    constexpr size_t kCommSize = 15;
    const bool is_long_name = target.kind == Target::Kind::kName && target.text.size() > kCommSize;
    return Fail(ErrorKind::kNotFound, "no process matched {} while recording{}",
                target.text.empty() ? "the target" : Quote(target.text),
                is_long_name ? "; a script is known by the first 15 bytes of its name only" : "");
  }
  SONDE_TRY(output.Write(outcome.profile));
  if (target.kind == Target::Kind::kTree && outcome.profile.quality.samples == 0) {
    PrintMessage(
        "The command ended before a sample. If it left a daemon, record that with --name.");
  }
  if (!outcome.end.ok()) return outcome.end.error().Within("the recording ended early");
  return {};
}

int AwaitCommand(HeldCommand& command, const Signals& signals, bool outlived_duration) {
  if (outlived_duration && !command.ExitCode()) {
    PrintMessage("The recording is over; waiting for the command to end.");
  }
  while (!command.ExitCode()) {
    signals.Wait(-1);
    signals.TakeRequestToStop(&command);
  }
  return *command.ExitCode();
}

Result<int> Record(const RecordFlags& flags) {
  SONDE_ASSIGN(RecordingOptions options, OptionsFrom(flags));
  SONDE_ASSIGN(const Output output, Output::Prepare(flags.output));
  SONDE_TRY(
      ApplyView(Profile(), output.view()));  // An unknown --value, before it costs a recording.
  options.needed_label = ProgramLabelIn(output.view());
  const Signals signals;
  std::unique_ptr<HeldCommand> command;
  if (!flags.command.empty()) {
    SONDE_ASSIGN(command, HeldCommand::Start(flags.command, {output.is_standard_output(),
                                                             signals.original_mask()}));
    options.target = {Target::Kind::kTree, command->pid()};
  }
  SONDE_ASSIGN(const auto recording, LocalRecording::Start(options));
  if (const Status released = command ? command->Release() : Status(); !released.ok()) {
    PrintMessage("sonde: " + released.error().message);
    return released.error().kind == ErrorKind::kNotFound ? kExitNotFound : kExitCannotRun;
  }

  AwaitEnd(*recording, options, signals, command.get());
  const LocalRecording::Outcome outcome = recording->Finish();
  const Status written = WriteOutcome(outcome, options.target, output, signals);
  const bool timed_out = outcome.end.ok() && outcome.end->reason == RecordingEnd::Reason::kDuration;
  const int code = command ? AwaitCommand(*command, signals, timed_out) : kExitSuccess;
  if (!written.ok()) return written.error();
  return code;
}

}  // namespace

void AddRecordCommand(Command& sonde) {
  Command& record = sonde.AddCommand("record", "Profiles processes on this host, with no server.");
  auto& flags = record.Keep<RecordFlags>();
  AddRecordingFlags(record, &flags.recording);
  AddOutputFlags(record, &flags.output);
  record.AddTrailingCommand(&flags.command, kExitOwnFailure);
  record.SetFooter(
      "Examples:\n"
      "  sonde record -- make -j8                   the command and its children, until it ends\n"
      "  sonde record --name 'nginx*' -o a.pb.gz    for 10s, as pprof\n"
      "  sonde record --pid 4242 --by tenant -o -   folded stacks under a Go label");
  record.OnRun([&flags] { return Record(flags); });
}

}  // namespace sonde
