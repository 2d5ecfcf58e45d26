// Works the ring and the signal sampler from many threads, for ThreadSanitizer to watch. Exits with
// 1, and says why, if a result is wrong.
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "agent/recorder/recording.h"
#include "agent/recorder/sampler_registry.h"
#include "sdk/capture_ring.h"
#include "sdk/signal_sampler.h"
#include "spin.h"

namespace sonde {
namespace {

constexpr int kThreads = 4;

void Expect(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "expected that %s\n", what);
  std::_Exit(1);
}

void FillRing() {
  constexpr int64_t kWrites = 2000;
  const auto ring = *CaptureRing::Create(0);
  std::atomic<uint64_t> refused = 0;
  std::vector<std::jthread> writers;
  writers.reserve(kThreads);
  for (uint64_t tag = 0; tag < kThreads; ++tag) {
    writers.emplace_back([&, tag] {
      for (int64_t number = 0; number < kWrites; ++number) {
        while (!ring->WriteHere(number, tag)) ++refused, std::this_thread::yield();
      }
    });
  }
  std::array<int64_t, kThreads> next{};
  for (int64_t read = 0; read < kThreads * kWrites; std::this_thread::yield()) {
    ring->Read([&](const Capture& capture) {
      Expect(capture.weight == next.at(capture.tag)++, "each capture comes once, in order");
      Expect(!capture.stacks.parts[0].bytes.empty(), "each capture has a stack");
      ++read;
    });
  }
  writers.clear();
  Expect(ring->TakeLost() == refused, "each refused write is counted");
}

// The sampled threads run on while it starts and stops.
void Record(int hz) {
  std::atomic<uint64_t> samples = 0;
  const auto recording = Recording::Start(
      {.hz = hz, .window = std::chrono::milliseconds(50), .may_fork = false},
      {[&](const Window& window) { samples += window.profile.quality.samples; },
       [](const Result<RecordingEnd>& end) { Expect(end.ok(), "a recording ends well"); }});
  Expect(recording.ok(), "a recording starts");
  while (samples < 10) std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

void RecordAtOnce() {
  RegisterSampler({"signal", [] { return Status(); }, StartSignalSampler});
  const std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::jthread([] { spin(0.05); }).join();
  });
  const std::jthread fast([] { Record(1000), Record(1000); });
  const std::jthread slow([] { Record(99); });
}

}  // namespace
}  // namespace sonde

int main() {
  sonde::FillRing();
  sonde::RecordAtOnce();
}
