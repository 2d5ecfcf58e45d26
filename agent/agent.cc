#include "agent/agent.h"

#include <malloc.h>
#include <sys/utsname.h>

#include <algorithm>

#include "agent/scheduler/scheduler.h"
#include "agent/spool/folder_lock.h"
#include "base/random.h"
#include "base/version.h"
#include "profile/encoding.h"

namespace sonde {
namespace {

// How long a stopping agent goes on uploading. The rest waits in the spool for the next start.
constexpr Duration kLastUploads = std::chrono::seconds(1);

Result<EncodedWindow> Encode(const Window& window, size_t upload_nodes) {
  EncodedWindow encoded{window.start, window.end, WallNow() - (BootNow() - window.start)};
  SONDE_ASSIGN(encoded.tree, EncodeProfile(window.profile));
  SONDE_ASSIGN(encoded.cut, EncodeCut(window.profile, upload_nodes));
  return encoded;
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
  RunningAgent(AgentOptions options, UniqueFd lock, const std::string& identity_path,
               Identity identity, Spool spool, std::unique_ptr<EventLoop> loop)
      : options_(std::move(options)),
        lock_(std::move(lock)),
        spool_(std::move(spool)),
        loop_(std::move(loop)),
        scheduler_({options_.policy, epoch_, boot_id_}, spool_, *this),
        link_(*loop_, options_.link, identity_path, std::move(identity),
              {.hello = [this] { return Hello(); },
               .connected = [this] { Advance(); },
               .message = [this](const link::Message& message) { OnMessage(message); },
               .disconnected = [this] { OnDisconnected(); },
               .failed = [this](const Error& error) { Shutdown(error); }}),
        due_(*loop_),
        last_uploads_(*loop_) {}

  Status Run() override {
    loop_->Run();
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
            .notices = scheduler_.notices()};
  }

  void OnMessage(const link::Message& message) {
    if (const auto* wanted = std::get_if<link::Wanted>(&message)) scheduler_.OnWanted(*wanted);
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
    if (!recordings_.empty()) return;
    // The allocator would keep a run's peak until the next one.
    if (std::exchange(untrimmed_, !scheduler_.idle())) malloc_trim(0);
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
    const auto on_window = [this, order](const Window& window) {
      loop_->Post([this, session = order.session, encoded = Encode(window, order.upload_nodes)] {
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
    SONDE_ASSIGN(auto recording, Recording::Start(options, {on_window, on_end}));
    return (recordings_[order.session] = std::move(recording))->sampler();
  }

  void StopRecording(const std::string& session) override { recordings_.at(session)->Stop(); }

  const AgentOptions options_;
  const uint64_t epoch_ = RandomUint64() >> 1;
  const std::string boot_id_ = BootId();
  UniqueFd lock_;
  Spool spool_;
  std::unique_ptr<EventLoop> loop_;
  Scheduler scheduler_;
  ControllerLink link_;
  Timer due_;
  Timer last_uploads_;
  Status outcome_;
  bool stopping_ = false;
  bool leaving_ = false;
  bool untrimmed_ = false;
  // Last, because their threads post to the loop until they are destroyed.
  std::map<std::string, std::unique_ptr<Recording>> recordings_;
};

}  // namespace

Result<std::unique_ptr<Agent>> Agent::Create(AgentOptions options) {
  SONDE_ASSIGN(UniqueFd lock, LockDataFolder(options.data));
  const std::string identity_path = options.data + "/identity";
  SONDE_ASSIGN(Identity identity, LoadIdentity(identity_path, options.link.join_token));
  SONDE_ASSIGN(Spool spool, Spool::Open(options.data + "/spool.db", options.spool_bytes));
  SONDE_ASSIGN(auto loop, EventLoop::Create());
  return std::make_unique<RunningAgent>(std::move(options), std::move(lock), identity_path,
                                        std::move(identity), std::move(spool), std::move(loop));
}

}  // namespace sonde
