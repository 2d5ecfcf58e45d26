// In-kernel time per sample on `deep 32`: Sonde without frame pointers, beside a bpf_get_stackid
// profiler with them. Each figure is the kernel's own account of the program's run time, over the
// target's samples. Sonde's includes its cold start. Run as root on an idle machine.
// Usage: kernel_time_bench [WORKLOAD_FOLDER [SECONDS [ROUNDS]]]
#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "agent/recorder/recording.h"
#include "agent/samplers/host_samplers.h"
#include "agent/samplers/perf_event.h"
#include "base/file.h"
#include "stack_id_peer.skel.h"
#include "tests/support/files.h"
#include "tests/support/subprocess.h"

namespace sonde {
namespace {

struct Settings {
  std::string folder;
  std::string seconds;
  int hz = 0;
};

Result<double> NanosecondsPerSample(int program, uint64_t samples) {
  bpf_prog_info info{};
  uint32_t size = sizeof info;
  if (bpf_obj_get_info_by_fd(program, &info, &size) != 0)
    return FailWithErrno("program statistics");
  if (samples == 0) return Fail("no samples");
  return static_cast<double>(info.run_time_ns) / static_cast<double>(samples);
}

// A descriptor of our own, so that the statistics outlive the recording.
Result<UniqueFd> FindTimerProgram() {
  for (int fd = 0; fd < 4096; ++fd) {
    const auto info = ReadFile(fmt::format("/proc/self/fdinfo/{}", fd));
    if (info.ok() && info->find(fmt::format("prog_type:\t{}\n", int{BPF_PROG_TYPE_PERF_EVENT})) !=
                         std::string::npos) {
      return UniqueFd(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    }
  }
  return Fail("the recording has no timer program");
}

// Stops before it runs `deep`, until SIGCONT.
Arguments HeldDeep(const Settings& settings, const std::string& name) {
  return {"sh", "-c", "kill -STOP $$; exec \"$0\" 32 \"$1\"", settings.folder + "/" + name,
          settings.seconds};
}

void RunToEnd(Subprocess& held) {
  siginfo_t info{};
  waitid(P_PID, held.pid(), &info, WSTOPPED);
  held.Signal(SIGCONT);
  held.Wait();
}

Result<double> MeasureSonde(const Settings& settings) {
  Subprocess deep(HeldDeep(settings, "deep"));
  uint64_t samples = 0;
  SONDE_ASSIGN(
      auto recording,
      Recording::Start(
          {.target = {Target::Kind::kPid, deep.pid()}, .sampler = "bpf", .hz = settings.hz},
          {[&](const Window& window) { samples += window.profile.quality.samples; },
           [](const Result<RecordingEnd>&) {}}));
  SONDE_ASSIGN(const UniqueFd program, FindTimerProgram());
  RunToEnd(deep);
  recording.reset();
  return NanosecondsPerSample(program.get(), samples);
}

Result<double> MeasurePeer(const Settings& settings) {
  Subprocess deep(HeldDeep(settings, "deep_frame_pointers"));
  const std::unique_ptr<stack_id_peer, void (*)(stack_id_peer*)> peer(
      stack_id_peer::open_and_load(), stack_id_peer::destroy);
  if (!peer) return FailWithErrno("cannot load the peer");
  peer->bss->target_pid = deep.pid();
  const int program = bpf_program__fd(peer->progs.peer_tick);
  SONDE_ASSIGN(const perf_event_attr attributes, CpuTimer(settings.hz));
  SONDE_ASSIGN(const std::vector<int> cpus, OnlineCpus());
  std::vector<UniqueFd> timers;
  for (const int cpu : cpus) {
    SONDE_ASSIGN(timers.emplace_back(), OpenPerfEvent(attributes, -1, cpu));
    if (ioctl(timers.back().get(), PERF_EVENT_IOC_SET_BPF, program) != 0 ||
        ioctl(timers.back().get(), PERF_EVENT_IOC_ENABLE, 0) != 0) {
      return FailWithErrno("cannot attach the peer");
    }
  }
  RunToEnd(deep);
  return NanosecondsPerSample(program, peer->bss->samples);
}

// The median, with the range.
std::string Summary(std::vector<double> values, int decimals) {
  std::sort(values.begin(), values.end());
  return fmt::format("{1:.{0}f} ({2:.{0}f} to {3:.{0}f})", decimals, values[values.size() / 2],
                     values.front(), values.back());
}

Status Compare(Settings settings, int rounds) {
  const UniqueFd statistics(bpf_enable_stats(BPF_STATS_RUN_TIME));
  if (!statistics) return FailWithErrno("cannot switch on BPF's statistics");
  RegisterHostSamplers();
  constexpr std::string_view kRow = "{:<6}{:<26}{:<26}{}\n";
  fmt::print(kRow, "Hz", "Sonde, ns", "bpf_get_stackid, ns", "ratio");
  for (const int hz : {999, 99}) {
    settings.hz = hz;
    std::vector<double> ours;
    std::vector<double> theirs;
    std::vector<double> ratios;
    for (int round = 0; round < rounds; ++round) {
      SONDE_ASSIGN(ours.emplace_back(), MeasureSonde(settings));
      SONDE_ASSIGN(theirs.emplace_back(), MeasurePeer(settings));
      ratios.push_back(ours.back() / theirs.back());
    }
    fmt::print(kRow, hz, Summary(ours, 0), Summary(theirs, 0), Summary(ratios, 2));
  }
  return {};
}

}  // namespace
}  // namespace sonde

int main(int argc, char** argv) {
  const sonde::Status status =
      sonde::Compare({argc > 1 ? argv[1] : sonde::BuildPath("workloads"), argc > 2 ? argv[2] : "5"},
                     argc > 3 ? std::max(1, atoi(argv[3])) : 5);
  if (!status.ok()) fmt::print(stderr, "{}\n", status.error().message);
  return status.ok() ? 0 : 1;
}
