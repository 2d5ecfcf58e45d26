#include "cli/session_result.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <thread>

#include "base/text.h"
#include "cli/progress.h"
#include "cli/query_result.h"
#include "cli/session_text.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestOutage = 5min;
constexpr size_t kMaxRunsNamed = 20;

std::string NextSteps(const std::string& id) {
  return fmt::format(
      "The session goes on. To follow it up:\n"
      "  sonde session wait {0}\n  sonde session get {0} -o FILE\n  sonde session cancel {0}",
      Printable(id));
}

// While it lives, Ctrl-C prints a message before it ends the program.
class InterruptNotice {
 public:
  explicit InterruptNotice(const std::string& message) : text_("\n" + message + "\n") {
    notice_ = text_;
    previous_ = std::signal(SIGINT, OnInterrupt);
    if (previous_ == SIG_IGN) std::signal(SIGINT, SIG_IGN);
  }
  InterruptNotice(const InterruptNotice&) = delete;
  InterruptNotice& operator=(const InterruptNotice&) = delete;
  ~InterruptNotice() { std::signal(SIGINT, previous_); }

 private:
  static void OnInterrupt(int number) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, notice_.data(), notice_.size());
    // Dying of the signal, rather than exiting, also stops a shell loop around us.
    std::signal(number, SIG_DFL);
    std::raise(number);
  }

  static inline std::string_view notice_;
  const std::string text_;
  void (*previous_)(int);
};

std::string Summary(const Json& session) {
  if (!session["import"].IsNull()) return "The session is an imported file";
  const int64_t windows = session["counts"]["windows"].Integer();
  return Printable(fmt::format("Runs: {}, {} window{} received", RunCountsOf(session), windows,
                               windows == 1 ? "" : "s"));
}

// A line for each run that has something to explain.
std::vector<std::string> Remarks(const Json& session) {
  std::vector<std::string> lines;
  std::vector<Json> runs = session["runs"].Items();
  std::stable_partition(runs.begin(), runs.end(),
                        [](const Json& run) { return run["state"].Text() != "done"; });
  for (const Json& run : runs) {
    const std::string state = run["state"].Text();
    const std::string reason = run["reason"].Text();
    if (reason.empty()) continue;
    if (lines.size() == kMaxRunsNamed) {
      lines.emplace_back("More runs have a reason; `sonde session show` lists them.");
      break;
    }
    lines.push_back(Printable(fmt::format("{}: {}: {}", run["agent"].Text(), state, reason)));
  }
  return lines;
}

}  // namespace

std::string SessionPath(const std::string& id) { return "/sessions/" + PercentEncode(id); }

std::string NotableRunsPath(const std::string& id) { return SessionPath(id) + "?runs=notable"; }

void PrintRemarks(const Json& session) {
  for (const std::string& line : Remarks(session)) PrintMessage(line);
}

Result<Json> WaitForSession(const ApiClient& api, Json session, std::optional<Duration> timeout) {
  const std::string id = session["id"].Text();
  const InterruptNotice notice(NextSteps(id));
  const BootTime start = BootNow();
  const auto remaining = [&] { return timeout ? *timeout - (BootNow() - start) : Duration::max(); };
  BootTime heard = start;
  Progress progress;
  std::set<std::string> said;
  const auto say_once = [&](const std::string& line) {
    if (!said.insert(line).second) return;
    progress.Clear();
    PrintMessage(line);
  };

  while (!session["ended"].IsTrue() && remaining() > 0s) {
    for (const std::string& line : Remarks(session)) say_once(line);
    const Duration waited = BootNow() - start;
    progress.Update(fmt::format("{} ({}s)", Summary(session), waited / 1s));
    std::this_thread::sleep_for(
        std::min(remaining(), std::clamp<Duration>(waited / 20, 100ms, 2s)));

    Result<Json> latest =
        api.WithTimeout(std::clamp<Duration>(remaining(), 5s, 30s)).Get(NotableRunsPath(id));
    if (latest) {
      session = *std::move(latest);
      heard = BootNow();
    } else if (latest.error().kind == ErrorKind::kUnavailable && remaining() > 0s &&
               BootNow() - heard < kLongestOutage) {
      say_once(latest.error().message + "; trying again");
    } else {
      return latest.error().Within("stopped waiting for session " + Printable(id));
    }
  }
  if (timeout && !session["ended"].IsTrue()) {
    say_once(fmt::format("Timed out after {}.", FormatDuration(*timeout)));
  }
  return session;
}

Result<int> DeliverSession(const ApiClient& api, const Json& session,
                           const std::optional<Output>& output) {
  const std::string id = session["id"].Text();
  const std::string reason = Printable(session["reason"].Text());
  // The session's reason already tells of an only run that falls short.
  if (session["counts"]["runs"].Integer() > 1) {
    PrintRemarks(session);
    if (const std::string names = UnansweredOf(session); !names.empty())
      PrintMessage("No answer from " + Printable(names));
  } else if (session["complete"].IsTrue()) {
    PrintRemarks(session);
  }
  if (session["failed"].IsTrue())
    return Fail("session {} has no result: {}", Printable(id), reason);

  // `session` was read first, so the profile holds at least what it promises.
  bool complete = session["complete"].IsTrue();
  if (output) {
    SONDE_ASSIGN(const bool whole, DownloadProfile(api, SessionPath(id) + "/profile?format=sonde",
                                                   *output, "Session " + id));
    complete = complete && whole;
  } else if (complete) {
    PrintMessage(fmt::format("{}. To save the result: sonde session get {} -o FILE",
                             Summary(session), Printable(id)));
  } else {
    PrintMessage("The result is not complete: " + reason);
  }
  if (!session["ended"].IsTrue()) PrintMessage(NextSteps(id));
  return complete ? kExitSuccess : kExitIncomplete;
}

}  // namespace sonde
