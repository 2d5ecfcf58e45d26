// Follows a session to its end, and fetches what it recorded. For the main thread.
#pragma once

#include <optional>
#include <string>

#include "cli/api_client.h"
#include "cli/output.h"

namespace sonde {

inline constexpr int kExitIncomplete = 5;

std::string SessionPath(const std::string& id);

// The session with only the runs that have a reason or no answer, which is all that these need.
std::string NotableRunsPath(const std::string& id);

// Tells of the runs that are skipped, waiting or otherwise have a reason.
void PrintRemarks(const Json& session);

// Shows progress until every run has ended or `timeout` has passed, and returns the session as it
// is then. Outlasts a restart of the controller.
Result<Json> WaitForSession(const ApiClient& api, Json session, std::optional<Duration> timeout);

// Writes what has arrived to `output`, if there is one, says what has not, and gives the exit code.
// A session that ended without a result is an error.
Result<int> DeliverSession(const ApiClient& api, const Json& session,
                           const std::optional<Output>& output);

}  // namespace sonde
