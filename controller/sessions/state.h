// How runs move between their states, and what they add up to. Pure functions that take the time.
//
//   pending -> running -> uploading -> done, failed or cancelled     as the agent reports
//   skipped                                                          offline at the start
//   any under way -> expired or cancelled                            we stop waiting for the agent
//
// A run that has ended never resumes. But if we only stopped waiting, its windows are still
// accepted, and the agent's final report replaces our verdict.
//
// A run is bound to the first epoch that is heard to record it. Another copy of the agent's data
// folder can neither add to it nor, for good, end it.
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

// When its runs are due. Waiting and expiry count from then.
WallTime StartOf(const SessionRecord& session);

RunProgress FirstProgress(const SessionRequest& request, const Presence& agent);
RunProgress AfterReport(RunProgress run, const link::RunReport& report, WallTime now);
// Why the run takes no further window of `epoch`. Empty if it does.
std::string_view WindowRefusal(const RunProgress& run, int64_t epoch);
RunProgress AfterWindow(RunProgress run, WallTime now);
RunProgress AfterTime(const SessionRecord& session, const RunRecord& run, WallTime now);

// What the agent is told of a run that is not finished.
link::RunOrder OrderOf(const SessionRecord& session, const RunProgress& run);

int64_t WindowsLost(const RunProgress& run);

// It recorded all that was asked for, and all of that is here.
bool IsWhole(const RunRecord& run);

// Whether the agent has said anything about it.
bool IsAnswered(const RunRecord& run);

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
