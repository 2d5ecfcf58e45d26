#include "sdk/memory_sampler.h"

#include <bit>

#include "sdk/heap_tap.h"
#include "sdk/live_samples.h"
#include "sdk/own_process.h"

namespace sonde {
namespace {

// A capture's innermost frames are in libsonde, and the next in libsonde_heap. Removes both, and is
// false if the allocation was made by libsonde or on its behalf.
bool TrimToProgram(Sample& sample) {
  std::span<const UserFrame>& frames = sample.user_frames;
  if (frames.empty()) return true;
  const Binary* sdk = frames.front().binary;
  for (int library = 0; library < 2 && !frames.empty(); ++library) {
    const Binary* binary = frames.front().binary;
    while (!frames.empty() && frames.front().binary == binary) frames = frames.subspan(1);
  }
  if (sample.end != SONDE_WALK_COMPLETE && sample.thread.starts_with("sonde-")) return false;
  return std::ranges::find(frames, sdk, &UserFrame::binary) == frames.end();
}

class MemorySampler final : public Sampler {
 public:
  MemorySampler(std::unique_ptr<OwnProcess> process, std::unique_ptr<HeapTap> tap)
      : process_(std::move(process)), tap_(std::move(tap)) {
    if (tap_->live() != nullptr) live_.emplace(*tap_->live());
  }

  std::vector<int> Descriptors() const override { return {tap_->ring().fd()}; }

  Result<bool> Drain(SampleSink& sink) override {
    process_->Refresh();
    if (tap_->ring().Fill() > HeapThinning::kCrowdedRing) {
      sink.quality().notes.insert(
          "unwinding fell behind a burst of allocations, so fewer were sampled and sizes are less "
          "precise");
    }
    const bool drained = tap_->ring().Read([&](const Capture& capture) { Take(capture, sink); });
    if (const uint64_t lost = tap_->TakeLost() + std::exchange(lost_, 0); lost > 0) {
      sink.quality().lost += lost;
      sink.quality().notes.insert("some allocation samples found no room, so sizes are too low");
    }
    if (live_) tap_->thinning().SetLiveSamples(live_->size());
    return drained;
  }

  void Sweep() override {
    tap_->thinning().Decay();
    if (live_) live_->Sweep();
    process_->Sweep();
  }

  void EndWindow(SampleSink& sink) override {
    if (live_) live_->Snapshot(sink);
  }

  void Stop() override { tap_->Stop(); }
  bool matched() const override { return true; }

 private:
  void Take(const Capture& capture, SampleSink& sink) {
    const auto tag = std::bit_cast<HeapTap::Tag>(capture.tag);
    if (live_ && !tap_->live()->Holds(tag.id)) return;  // Most are freed before they are unwound.
    Sample sample = process_->ToSample(capture);
    if (TrimToProgram(sample)) {
      sample.events = RoundWithoutBias(tag.allocations);
      if (!live_) return sink.Add(sample);
      if (live_->Keep(tag.id, sample)) return;
      ++lost_;
    }
    if (live_) tap_->live()->Erase(tag.id);
  }

  // Steps of the golden ratio spread evenly over any regular subset of the samples.
  int64_t RoundWithoutBias(double number) {
    dither_ += 0x9e3779b9;
    return static_cast<int64_t>(number + dither_ * 0x1p-32);
  }

  const std::unique_ptr<OwnProcess> process_;
  const std::unique_ptr<HeapTap> tap_;
  std::optional<LiveSamples> live_;  // For the kind heap.
  uint64_t lost_ = 0;
  uint32_t dither_ = 0;
};

Result<std::unique_ptr<Sampler>> StartMemorySampler(const RecordingOptions& options) {
  SONDE_TRY(CheckHeapHooks());
  SONDE_ASSIGN(auto process, OwnProcess::Open(options));
  SONDE_ASSIGN(auto tap, HeapTap::Open(options.kind == "heap"));
  return std::make_unique<MemorySampler>(std::move(process), std::move(tap));
}

}  // namespace

SamplerType MemorySamplerType() {
  return {.name = "malloc",
          .check = CheckHeapHooks,
          .start = StartMemorySampler,
          .kinds = {{"alloc", {"alloc", "bytes"}, ValueType{"allocations", "count"}},
                    {"heap", {"heap", "bytes", true}, ValueType{"objects", "count", true}}},
          .is_only_way = true};
}

}  // namespace sonde
