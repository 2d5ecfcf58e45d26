#include "tests/recording/recorded.h"

#include <algorithm>
#include <csignal>
#include <ctime>
#include <stdexcept>

#include "base/file.h"
#include "profile/formats/format.h"
#include "tests/support/wait.h"

namespace sonde {
namespace {

Arguments RecordArguments(const Arguments& arguments, Arguments all, const std::string& output) {
  all.insert(all.end(), {Program("sonde"), "record", "-o", output});
  const auto flags_end = std::find(arguments.begin(), arguments.end(), "--");
  if (std::find(arguments.begin(), flags_end, "--hz") == flags_end) {
    all.insert(all.end(), {"--hz", "999"});
  }
  all.insert(all.end(), arguments.begin(), arguments.end());
  return all;
}

}  // namespace

bool RecordedStack::Has(const std::string& function) const { return Passes({function}); }

bool RecordedStack::Passes(const std::vector<std::string>& functions) const {
  auto wanted = functions.begin();
  for (const std::string& frame : frames) {
    if (wanted != functions.end() && frame == *wanted) ++wanted;
  }
  return wanted == functions.end();
}

bool RecordedStack::Calls(const std::vector<std::string>& functions) const {
  return std::search(frames.begin(), frames.end(), functions.begin(), functions.end()) !=
         frames.end();
}

Recorded Recorded::FromBytes(const std::string& bytes) {
  Result<Profile> parsed = ParseProfile(bytes);
  if (!parsed.ok()) throw std::runtime_error(parsed.error().message);
  Recorded recorded{*std::move(parsed)};
  const Profile& profile = recorded.profile;
  for (size_t i = 0; i < profile.stacks.size(); ++i) {
    RecordedStack& stack = recorded.stacks.emplace_back();
    for (const FrameId frame : profile.PathTo(profile.stacks[i].leaf)) {
      const Function& function = profile.functions[profile.frames[frame].function];
      stack.frames.push_back(function.name + (function.kind == FrameKind::kKernel ? "_[k]" : ""));
    }
    stack.labels = profile.label_sets[profile.stacks[i].labels];
    stack.weight = profile.ValuesOf(i)[profile.default_value];
  }
  std::sort(recorded.stacks.begin(), recorded.stacks.end(),
            [](const auto& a, const auto& b) { return a.weight > b.weight; });
  return recorded;
}

int64_t Recorded::Weight(const StackTest& test) const {
  int64_t weight = 0;
  for (const RecordedStack& stack : stacks) weight += test(stack) ? stack.weight : 0;
  return weight;
}

double Recorded::Percent(const StackTest& test) const {
  const int64_t total = Weight([](const RecordedStack&) { return true; });
  if (total == 0) throw std::runtime_error("there are no such samples: " + Describe());
  return 100.0 * static_cast<double>(Weight(test)) / static_cast<double>(total);
}

double Recorded::PercentIn(const std::string& function) const {
  return Percent([&](const RecordedStack& stack) { return stack.Has(function); });
}

double Recorded::PercentComplete() const { return Percent(&RecordedStack::IsComplete); }

Recorded Recorded::Where(const StackTest& test) const {
  Recorded part = *this;
  std::erase_if(part.stacks, [&](const RecordedStack& stack) { return !test(stack); });
  return part;
}

std::string Recorded::Describe() const {
  std::string text = QualitySummary(profile);
  // A few of each kind, as the incomplete ones are often both light and the point.
  for (const bool complete : {true, false}) {
    int shown = 0;
    for (const RecordedStack& stack : stacks) {
      if (stack.IsComplete() != complete || ++shown > 6) continue;
      std::string line;
      for (const std::string& frame : stack.frames) line += frame + ";";
      text += fmt::format("{} {}\n", line.substr(0, 400), stack.weight);
    }
  }
  return text;
}

Recorder::Recorder(const Arguments& arguments, const Arguments& prefix,
                   const SubprocessOptions& options)
    : process_(RecordArguments(arguments, prefix, directory_ / "profile.sonde"), options) {}

void Recorder::AwaitStart() const {
  // Its threads start after its sampler.
  const bool started = WaitUntil([this] {
    const auto status = ReadFile(fmt::format("/proc/{}/status", process_.pid()));
    return !process_.Running() ||
           (status.ok() && status->find("Threads:\t1\n") == std::string::npos);
  });
  if (!started) throw std::runtime_error("the recording did not start: " + process_.Err());
}

Recorded Recorder::Wait() {
  const Outcome outcome = process_.Wait();
  const auto bytes = ReadFile(directory_ / "profile.sonde");
  if (!bytes.ok()) {
    throw std::runtime_error(fmt::format("record exited with {}: {}", outcome.code, outcome.err));
  }
  Recorded recorded = Recorded::FromBytes(*bytes);
  recorded.outcome = outcome;
  return recorded;
}

Recorded Recorder::Stop() {
  process_.Signal(SIGINT);
  return Wait();
}

Recorded RecordCommand(const Arguments& command, Arguments flags,
                       const SubprocessOptions& options) {
  flags.emplace_back("--");
  flags.insert(flags.end(), command.begin(), command.end());
  Recorded recorded = Recorder(flags, {}, options).Wait();
  if (recorded.outcome.code == 0) return recorded;
  throw std::runtime_error(fmt::format("{} exited with {}: {}", command[0], recorded.outcome.code,
                                       recorded.outcome.err));
}

Duration CpuTimeOf(pid_t pid) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    throw std::runtime_error(fmt::format("process {} is gone", pid));
  }
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

void AwaitCpuTime(pid_t pid, Duration more) {
  const Duration goal = CpuTimeOf(pid) + more;
  if (!WaitUntil([&] { return CpuTimeOf(pid) >= goal; })) {
    throw std::runtime_error(fmt::format("process {} does not run", pid));
  }
}

}  // namespace sonde
