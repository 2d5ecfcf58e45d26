// A session as the API shows it. Pure functions.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "controller/store/session_store.h"

namespace sonde {

Result<std::string> SessionJson(const Session& session);

// `next` is the cursor of the following page, if there is one.
Result<std::string> SessionsJson(std::span<const Session> sessions, std::optional<int64_t> next);

}  // namespace sonde
