// The JSON that the API answers with, each document on one line. Pure functions.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "controller/api/routes.h"

namespace sonde {

// `next` is the cursor of the following page, if there is one.
std::string AgentsJson(std::span<const AgentRecord> agents, std::optional<int64_t> next,
                       WallTime now);
Result<std::string> SessionsJson(std::span<const Session> sessions, std::optional<int64_t> next);

Result<std::string> SessionJson(const Session& session);
std::string ProcessesJson(const link::ProcessList& list);
std::string TokenJson(const IssuedToken& token);
std::string OpenApiJson(std::span<const Route> routes);

}  // namespace sonde
