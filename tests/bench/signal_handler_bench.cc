// Compares the time per sample in the signal sampler's handler with that in gperftools', under the
// 32 frames of the `deep` workload. Each handler is wrapped in the same stopwatch, and the two take
// turns. Usage: signal_handler_bench [HZ]
#include <dlfcn.h>
#include <sonde/sonde.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

extern "C" int RunDeep(int argc, const char** argv);  // The workload's main.

namespace {

void (*timed_handler)(int, siginfo_t*, void*);
std::vector<double>* times;  // In microseconds. It has room, so that adding is safe in a handler.

void Stopwatch(int signal, siginfo_t* info, void* context) {
  const auto start = std::chrono::steady_clock::now();
  timed_handler(signal, info, context);
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  if (times->size() < times->capacity()) times->push_back(time.count());
}

void TimeHandler(int signal, std::vector<double>& into) {
  struct sigaction original {};
  sigaction(signal, nullptr, &original);
  struct sigaction timed = original;
  timed.sa_sigaction = Stopwatch;
  timed_handler = original.sa_sigaction;
  times = &into;
  sigaction(signal, &timed, nullptr);
  const char* arguments[] = {"deep", "32", "1"};
  RunDeep(3, arguments);
  sigaction(signal, &original, nullptr);
}

struct Summary {
  double median;
  double mean;
};

Summary Report(const char* name, std::vector<double>& samples) {
  std::ranges::sort(samples);
  const Summary summary{samples.at(samples.size() / 2),
                        std::reduce(samples.begin(), samples.end()) / double(samples.size())};
  std::printf("%-10s %5zu samples, median %6.2f us, mean %6.2f us\n", name, samples.size(),
              summary.median, summary.mean);
  return summary;
}

}  // namespace

// The sampler moves to another signal when it finds its handler replaced, so the stopwatch is
// hidden from it. The dynamic linker gives libsonde this definition.
extern "C" [[gnu::visibility("default")]] int sigaction(int signal, const struct sigaction* action,
                                                        struct sigaction* previous) noexcept {
  static const auto next = reinterpret_cast<decltype(&sigaction)>(dlsym(RTLD_NEXT, "sigaction"));
  const int result = next(signal, action, previous);
  if (result == 0 && previous != nullptr && previous->sa_sigaction == Stopwatch) {
    previous->sa_sigaction = timed_handler;
  }
  return result;
}

int main(int argc, char** argv) {
  const std::string hz = argc > 1 ? argv[1] : "99";
  setenv("SONDE_SAMPLER", "signal", 1);
  setenv("CPUPROFILE_FREQUENCY", hz.c_str(), 1);
  void* peer = dlopen("libprofiler.so.0", RTLD_NOW);
  if (peer == nullptr) {
    std::fprintf(stderr, "%s; install libgoogle-perftools-dev\n", dlerror());
    return 1;
  }
  std::vector<double> ours;
  std::vector<double> theirs;
  ours.reserve(1 << 16);
  theirs.reserve(1 << 16);
  for (int round = 0; round < 3; ++round) {
    if (sonde_record_start("cpu", std::stoi(hz)) != 0) {
      std::fprintf(stderr, "%s\n", sonde_last_error());
      return 1;
    }
    TimeHandler(SIGURG, ours);
    sonde_record_stop(nullptr);
    reinterpret_cast<int (*)(const char*)>(dlsym(peer, "ProfilerStart"))("/dev/null");
    TimeHandler(SIGPROF, theirs);
    reinterpret_cast<void (*)()>(dlsym(peer, "ProfilerStop"))();
  }
  const Summary sonde = Report("sonde", ours);
  const Summary gperftools = Report("gperftools", theirs);
  std::printf("ratio: %.2f of medians, %.2f of means\n", sonde.median / gperftools.median,
              sonde.mean / gperftools.mean);
}
