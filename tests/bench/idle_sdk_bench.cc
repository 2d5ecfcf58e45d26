// What the SDK costs a program while no session runs, beside the same program without it: before a
// session and after one. The program is `sleep`, with the library preloaded.
// Usage: idle_sdk_bench [SECONDS]
#include <filesystem>
#include <thread>

#include "base/file.h"
#include "base/text.h"
#include "tests/e2e/fleet.h"
#include "tests/support/wait.h"

namespace sonde {
namespace {

// The number after `key` in a file like /proc/PID/status.
int64_t Field(const std::string& path, const std::string& key) {
  const std::string text = *ReadFile(path);
  return std::stoll(text.substr(text.find("\n" + key) + key.size() + 2));
}

int64_t WakeUps(const std::string& process) {
  int64_t count = 0;
  for (const auto& thread : std::filesystem::directory_iterator(process + "/task")) {
    count += Field(thread.path() / "status", "voluntary_ctxt_switches");
  }
  return count;
}

void Report(std::string_view name, pid_t pid, std::chrono::seconds period) {
  const std::string process = fmt::format("/proc/{}", pid);
  std::this_thread::sleep_for(std::chrono::seconds(1));  // For the last acknowledgements.
  const int64_t before = WakeUps(process);
  std::this_thread::sleep_for(period);
  const std::string status = process + "/status";
  const Result<std::string> timers = ReadFile(process + "/timers");
  fmt::print("{:<18}{:>8}{:>14}{:>10}{:>8}{:>10}\n", name, Field(status, "Threads"),
             Field(status, "RssAnon"), Field(status, "VmRSS"),
             timers.ok() ? std::to_string(Split(*timers, '\n').size() / 4) : "?",
             WakeUps(process) - before);
}

}  // namespace
}  // namespace sonde

int main(int argc, char** argv) {
  using namespace sonde;
  const std::chrono::seconds period(argc > 1 ? atoi(argv[1]) : 60);
  const Fleet fleet;
  const Subprocess plain({"sleep", "1d"});
  const Subprocess embedded(
      {"sleep", "1d"},
      {{"LD_PRELOAD=" + BuildPath("lib/libsonde.so"), "SONDE_CONTROLLER=" + fleet.url(),
        "SONDE_AGENT_TOKEN=" + fleet.join_token(), "SONDE_DATA=" + fleet.directory() / "data"}});
  if (!WaitUntil([&] { return fleet.Sonde({"agents"}).out.find("online") != std::string::npos; }))
    return 1;
  fmt::print("{:<18}{:>8}{:>14}{:>10}{:>8}{:>10}\n", "", "threads", "anonymous KiB", "RSS KiB",
             "timers", "wake-ups");
  Report("without the SDK", plain.pid(), std::chrono::seconds(1));
  Report("connected", embedded.pid(), period);
  if (fleet.Sonde({"session", "start", "--duration", "1s", "--wait"}).code != 0) return 1;
  Report("after a session", embedded.pid(), period);
}
