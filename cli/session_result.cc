#include "cli/session_result.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <set>
#include <thread>

#include "base/text.h"
#include "cli/progress.h"
#include "cli/table.h"
#include "profile/encoding.h"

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
  std::map<std::string, int> states;
  int64_t windows = 0;
  for (const Json& run : session["runs"].Items()) {
    ++states[run["state"].Text()];
    windows += run["windows"]["committed"].Integer();
  }
  std::string text = "Runs:";
  for (const auto& [state, count] : states) text += fmt::format(" {} {},", count, state);
  return Printable(fmt::format("{} {} window{} received", text, windows, windows == 1 ? "" : "s"));
}

// A line for each run that has something to explain.
std::vector<std::string> Remarks(const Json& session) {
  std::vector<std::string> lines;
  for (const Json& run : session["runs"].Items()) {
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

Status Download(const ApiClient& api, const std::string& id, const Output& output) {
  // The rest of the view is applied here, where it is known what to warn about.
  const std::string path = fmt::format("{}/profile?format=sonde&where={}", SessionPath(id),
                                       PercentEncode(output.view().where.text()));
  SONDE_ASSIGN(const std::string bytes, api.GetBytes(path));
  const Result<Profile> profile = DecodeProfile(bytes, kMaxProfileBytes);
  if (!profile) return Fail("cannot read the controller's profile: {}", profile.error().message);
  return output.Write(*profile);
}

}  // namespace

std::string SessionPath(const std::string& id) { return "/sessions/" + PercentEncode(id); }

std::string RunsTable(const Json& session) {
  std::vector<TableRow> rows = {{"AGENT", "STATE", "WINDOWS", "SAMPLES", "LOST", "REASON"}};
  for (const Json& run : session["runs"].Items()) {
    rows.push_back({run["agent"].Text(), run["state"].Text(),
                    fmt::format("{}/{}", run["windows"]["committed"].Integer(),
                                run["windows"]["recorded"].Integer()),
                    std::to_string(run["quality"]["samples"].Integer()),
                    std::to_string(run["quality"]["lost"].Integer()), run["reason"].Text()});
  }
  return FormatTable(std::move(rows));
}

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
        api.WithTimeout(std::clamp<Duration>(remaining(), 5s, 30s)).Get(SessionPath(id));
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
  // The session's reason already tells of an only run.
  if (session["runs"].Items().size() > 1) PrintRemarks(session);
  if (session["failed"].IsTrue())
    return Fail("session {} has no result: {}", Printable(id), reason);

  // `session` was read first, so the profile holds at least what it promises.
  const bool complete = session["complete"].IsTrue();
  if (output) {
    SONDE_TRY(Download(api, id, *output));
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
