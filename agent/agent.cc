#include "agent/agent.h"

#include <fnmatch.h>
#include <malloc.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "agent/leftovers.h"
#include "agent/process/cgroup.h"
#include "agent/process/process_key.h"
#include "agent/scheduler/scheduler.h"
#include "agent/storage.h"
#include "base/random.h"
#include "base/text.h"
#include "base/version.h"
#include "profile/encoding.h"

namespace sonde {
namespace {

// How long a stopping agent goes on uploading. The rest waits in the spool for the next start.
constexpr Duration kLastUploads = std::chrono::seconds(1);

Result<EncodedWindow> Encode(Window window, const Policy& policy, size_t upload_nodes) {
  WithholdLabels(policy, window.profile);
  EncodedWindow encoded{window.start, window.end, WallNow() - (BootNow() - window.start)};
  SONDE_ASSIGN(encoded.tree, EncodeProfile(window.profile));
  SONDE_ASSIGN(encoded.cut, EncodeCut(window.profile, upload_nodes));
  for (const Labels& labels : window.profile.label_sets) {
    if (const auto pid = ParseInteger<pid_t>(LabelValue(labels, "pid")))
      encoded.pids.push_back(*pid);
  }
  return encoded;
}

bool CoversThisProcess(const Target& target) {
  if (target.kind == Target::Kind::kAll) return true;
  if (target.kind == Target::Kind::kCgroup) {
    // It may well exist on another host of the session.
    const Result<Cgroup> cgroup = ResolveCgroup(target.text);
    return cgroup && IsInCgroup(getpid(), *cgroup);
  }
  if (target.kind != Target::Kind::kName) return target.pid == getpid();
  const ProcessSummary own = DescribeOwnProcess();
  const std::string file = own.executable.substr(own.executable.rfind('/') + 1);
  return fnmatch(target.text.c_str(), own.comm.c_str(), 0) == 0 ||
         fnmatch(target.text.c_str(), file.c_str(), 0) == 0;
}

// As many of the busiest as fit one message.
link::ProcessList ToMessage(uint64_t request, std::vector<ProcessSummary> processes) {
  constexpr size_t kBytesPerProcess = 64;  // Beside its text.
  std::ranges::stable_sort(processes, std::greater(), &ProcessSummary::cpu_time);
  link::ProcessList list{.request = request};
  size_t bytes = kBytesPerProcess;
  for (ProcessSummary& process : processes) {
    bytes += kBytesPerProcess + process.comm.size() + process.executable.size();
    if (bytes > link::kMaxMessageBytes) break;
    list.processes.push_back(
        {process.pid, std::move(process.comm), std::move(process.executable), process.cpu_time});
  }
  list.omitted = processes.size() - list.processes.size();
  std::ranges::sort(list.processes, {}, &link::Process::pid);
  return list;
}

class RunningAgent final : public Agent, private SchedulerEffects {
 public:
  RunningAgent(AgentOptions options, Storage storage, std::unique_ptr<EventLoop> loop)
      : options_(std::move(options)),
        storage_(std::move(storage)),
        loop_(std::move(loop)),
        scheduler_({options_.policy, epoch_, boot_id_, FindProcesses}, storage_.spool, *this),
        link_(*loop_, options_.link, storage_.identity_path, storage_.identity,
              {.hello = [this] { return Hello(); },
               .connected = [this] { Advance(); },
               .message = [this](const link::Message& message) { OnMessage(message); },
               .disconnected = [this] { OnDisconnected(); },
               .failed = [this](const Error& error) { Shutdown(error); }}),
        leftovers_(*loop_, options_, [this] { return Hello(); }),
        due_(*loop_),
        last_uploads_(*loop_) {}

  Status Run() override {
    if (storage_.slot) leftovers_.DeleteUnused();
    loop_->Run();
    if (storage_.slot && !unsettled_) storage_.slot->Remove();
    return outcome_;
  }

  void Stop() override {
    loop_->Post([this] { Shutdown({}); });
  }

  EventLoop& loop() override { return *loop_; }

 private:
  link::Hello Hello() const {
    utsname host{};
    uname(&host);
    std::vector<std::string> notices = scheduler_.notices();
    if (!storage_.not_durable.empty()) notices.push_back(storage_.not_durable);
    return {.name = options_.name.empty() ? host.nodename : options_.name,
            .labels = options_.labels,
            .release = std::string(Version()),
            .hostname = host.nodename,
            .kernel = host.release,
            .architecture = host.machine,
            .samplers = options_.samplers,
            .epoch = epoch_,
            .boot_id = boot_id_,
            .boot_time = BootNow(),
            .notices = notices,
            .embedded = options_.embedded,
            .process = options_.embedded ? OwnProcessKey() : "",
            .durable = storage_.not_durable.empty()};
  }

  void OnMessage(const link::Message& message) {
    if (const auto* wanted = std::get_if<link::Wanted>(&message)) {
      unsettled_ = unsettled_ || !wanted->runs.empty();
      scheduler_.OnWanted(*wanted);
      // One comes with each connection and after each run, so no timer has to look for them.
      if (storage_.slot && !stopping_) leftovers_.Upload();
    }
    if (const auto* receipt = std::get_if<link::Receipt>(&message)) scheduler_.OnReceipt(*receipt);
    if (const auto* list = std::get_if<link::ListProcessesRequest>(&message)) {
      link_.Send(ToMessage(list->request, options_.list_processes()));
    }
    Advance();
  }

  void OnDisconnected() {
    scheduler_.OnDisconnected();
    Advance();
  }

  void Shutdown(const Status& outcome) {
    if (std::exchange(stopping_, true)) return;
    outcome_ = outcome;
    scheduler_.Shutdown();
    Advance();
  }

  void Advance() {
    const BootTime now = BootNow();
    if (const std::optional<BootTime> next = scheduler_.Advance(now)) {
      due_.Set(*next - now, [this] { Advance(); });
    } else {
      due_.Cancel();
    }
    if (scheduler_.settled()) unsettled_ = false;
    if (!recordings_.empty()) return;
    // The allocator would keep a run's peak until the next one. A host program's is not ours to
    // trim.
    if (std::exchange(untrimmed_, !scheduler_.idle()) && !options_.embedded) malloc_trim(0);
    if (!stopping_) return;
    if (!link_.connected()) return loop_->Stop();
    if (scheduler_.idle()) link_.Close();
    if (!std::exchange(leaving_, true)) last_uploads_.Set(kLastUploads, [this] { loop_->Stop(); });
  }

  void Send(const link::Message& message) override { link_.Send(message); }

  Result<std::string> StartRecording(const link::RunOrder& order,
                                     RecordingOptions options) override {
    options.window = options_.window;
    untrimmed_ = true;
    // These two run on the recording's thread, which so does the encoding instead of the loop.
    const auto on_window = [this, order](Window window) {
      loop_->Post([this, session = order.session,
                   encoded = Encode(std::move(window), options_.policy, order.upload_nodes)] {
        scheduler_.OnWindow(session, encoded);
        Advance();
      });
    };
    const auto on_end = [this, session = order.session](const Result<RecordingEnd>& end) {
      loop_->Post([this, session, end] {
        recordings_.erase(session);
        scheduler_.OnEnd(session, end);
        untrimmed_ = true;
        Advance();
      });
    };
    if (options_.embedded) {
      if (!CoversThisProcess(options.target)) {
        on_end(RecordingEnd{.matched = false});
        return std::string();
      }
      options.target = {Target::Kind::kPid, getpid()};
      options.may_fork = false;
    }
    SONDE_ASSIGN(options.sampler, ChooseSampler(options));
    SONDE_ASSIGN(auto recording, Recording::Start(options, {on_window, on_end}));
    return (recordings_[order.session] = std::move(recording))->sampler();
  }

  void StopRecording(const std::string& session) override {
    if (const auto found = recordings_.find(session); found != recordings_.end())
      found->second->Stop();
  }

  Result<std::string> ChooseSampler(const RecordingOptions& asked) const {
    if (options_.sampler == "auto" || asked.kind != "cpu") return asked.sampler;
    if (asked.sampler == "auto" || asked.sampler == options_.sampler) return options_.sampler;
    return Fail(ErrorKind::kDenied, "this agent is set to use only the sampler {}, not {}",
                Quote(options_.sampler), Quote(asked.sampler));
  }

  const AgentOptions options_;
  const uint64_t epoch_ = RandomUint64() >> 1;
  const std::string boot_id_ = BootId();
  Storage storage_;
  std::unique_ptr<EventLoop> loop_;
  Scheduler scheduler_;
  ControllerLink link_;
  Leftovers leftovers_;
  Timer due_;
  Timer last_uploads_;
  Status outcome_;
  bool stopping_ = false;
  bool leaving_ = false;
  bool unsettled_ = false;  // The spool may hold something that the controller lacks.
  bool untrimmed_ = false;
  // Last, because their threads post to the loop until they are destroyed.
  std::map<std::string, std::unique_ptr<Recording>> recordings_;
};

}  // namespace

Result<std::unique_ptr<Agent>> Agent::Create(AgentOptions options) {
  if (options.embedded) {
    options.list_processes = [] { return std::vector{DescribeOwnProcess()}; };
    options.policy.from_flags = false;
  }
  SONDE_ASSIGN(Storage storage, OpenStorage(options));
  SONDE_ASSIGN(auto loop, EventLoop::Create());
  return std::make_unique<RunningAgent>(std::move(options), std::move(storage), std::move(loop));
}

}  // namespace sonde
