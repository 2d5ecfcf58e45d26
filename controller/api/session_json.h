// A session as the API shows it. Pure functions.
#pragma once

#include <boost/json/object.hpp>
#include <optional>
#include <span>
#include <string>

#include "controller/store/session_store.h"

namespace sonde {

// Which runs are written out. The session's counts are of all.
enum class RunsShown {
  kAll,
  kNotable,  // Those that have a reason.
  kUnanswered,
  kNone,
};

// The members that RecordingFields reads.
boost::json::object RecordingJson(const SessionRequest& request);

Result<std::string> SessionJson(const Session& session, RunsShown shown = RunsShown::kAll);

// `next` is the cursor of the following page, if there is one.
Result<std::string> SessionsJson(std::span<const Session> sessions, std::optional<int64_t> next,
                                 RunsShown shown = RunsShown::kAll);

// What would become of a session that has not been stored.
std::string DryRunJson(const Session& session);

}  // namespace sonde
