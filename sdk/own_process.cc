#include "sdk/own_process.h"

#include "agent/process/cgroup.h"
#include "agent/process/process_files.h"
#include "agent/unwind/walker.h"
#include "base/file.h"
#include "sdk/own_mappings.h"
#include "sdk/thread_labels.h"

namespace sonde {
namespace {

// Code that the loader does not know of, such as a JIT's, is looked for at most this often.
constexpr EventTime kSearchInterval = 250'000'000;

class NoEvents final : public ProcessEventSource {
 public:
  std::vector<ProcessEvent> Take() override { return {}; }
};

class WatchedProcess final : public OwnProcess {
 public:
  WatchedProcess(const RecordingOptions& options, OwnMappings mappings)
      : mappings_(std::move(mappings)), labels_(options.trace_ids) {
    if (const auto cgroup = ReadFile("/proc/self/cgroup")) container_ = ContainerId(*cgroup);
    ReadName();
  }

  void Refresh() override {
    const bool searches = met_unknown_code_ && CaptureClock() >= next_search_;
    if (searches) {
      met_unknown_code_ = false;
      next_search_ = CaptureClock() + kSearchInterval;
    }
    // After a failure, as for want of descriptors, stacks are counted as having unknown mappings.
    (void)mappings_.Refresh(searches);
  }

  Sample ToSample(const Capture& capture) override {
    frames_.clear();
    CapturedStacks stacks = capture.stacks;
    const WalkState end =
        walker_.Walk(mappings_.At(capture.time), 0, {capture.registers}, stacks, frames_);
    if (end == SONDE_WALK_UNKNOWN_MAPPING) met_unknown_code_ = true;
    const ThreadLabelDecoder::Decoded labels = labels_.Decode(capture.labels);
    return {.pid = pid_,
            .comm = comm_,
            .thread = capture.thread,
            .container = container_,
            .weight = capture.weight,
            .user_frames = frames_,
            .end = end,
            .labels = labels.labels,
            .labels_clipped = labels.clipped,
            .labels_unreadable = labels.unreadable};
  }

  void Sweep() override {
    mappings_.Sweep();
    binaries_.Sweep([](pid_t) {});
    ReadName();
  }

 private:
  void ReadName() {
    const Result<std::string> comm = ReadFile("/proc/self/comm");
    if (comm.ok() && !comm->empty()) comm_ = comm->substr(0, comm->size() - 1);
  }

  const pid_t pid_ = getpid();
  OwnMappings mappings_;
  NoEvents no_events_;
  ProcessTable binaries_{no_events_};  // It knows no process, and only opens what ours maps.
  Walker walker_{binaries_};
  ThreadLabelDecoder labels_;
  std::string comm_;
  std::string container_;
  std::vector<UserFrame> frames_;  // Of the sample at hand.
  bool met_unknown_code_ = false;
  EventTime next_search_ = 0;
};

}  // namespace

Result<std::unique_ptr<OwnProcess>> OwnProcess::Open(const RecordingOptions& options) {
  const Target& target = options.target;
  if (target.kind != Target::Kind::kAll &&
      (target.kind != Target::Kind::kPid || target.pid != getpid())) {
    return Fail("it sees only the process that it is in; leave out the target");
  }
  if (options.needs_kernel_frames || options.stacks == Stacks::kKernel) {
    return Fail("it cannot see kernel frames; use the bpf sampler, or pass --stacks user");
  }
  SONDE_TRY(CheckProcMatchesPidNamespace());
  OwnMappings mappings;
  SONDE_TRY(mappings.Refresh());
  return std::make_unique<WatchedProcess>(options, std::move(mappings));
}

}  // namespace sonde
