// How runs move between their states, and what they add up to. Pure functions that take the time.
//
//   pending -> running -> uploading -> done, failed or cancelled     as the agent reports
//   skipped                                                          offline at the start
//   any under way -> expired or cancelled                            we stop waiting for the agent
//
// A run that has ended never resumes. But if we only stopped waiting, its windows are still
// accepted, and the agent's final report replaces our verdict.
#pragma once

#include <string>
#include <string_view>

#include "controller/store/session_store.h"
#include "schema/link_message.h"

namespace sonde {

// How long a run waits for an agent that should have been heard from.
inline constexpr Duration kPatience = std::chrono::minutes(5);
// The same for an embedded agent, which most likely went with its process.
inline constexpr Duration kEmbeddedPatience = std::chrono::seconds(30);

RunProgress FirstProgress(const SessionRequest& request, const Presence& agent);
RunProgress AfterReport(RunProgress run, const link::RunReport& report, WallTime now);
RunProgress AfterWindow(RunProgress run, WallTime now);
RunProgress AfterTime(const SessionRecord& session, const RunRecord& run, WallTime now);

// What the agent is told of a run that is not finished.
link::RunOrder OrderOf(const SessionRecord& session, const RunProgress& run);

int64_t WindowsLost(const RunProgress& run);

// It recorded all that was asked for, and all of that is here.
bool IsWhole(const RunRecord& run);

// The run's reason, or what it is waiting for. Empty when there is nothing to say.
std::string ExplainRun(const RunRecord& run);

struct Verdict {
  std::string_view state;  // pending, running, done or cancelled
  bool ended = false;      // Every run has.
  bool complete = false;   // Every agent recorded all that was asked for, and all of it is here.
  bool failed = false;     // It has ended without a result.
  std::string reason;      // Why it is not complete.
};

Verdict Judge(const Session& session);

}  // namespace sonde
