// A profile that the user names: a file, or a session on the controller. For the main thread.
#pragma once

#include <optional>
#include <string>

#include "cli/api_client.h"
#include "cli/query_result.h"

namespace sonde {

// `name` is a file, `-`, `session:ID`, or a bare id when there is no such file. The caller applies
// `view`, by which a session may be filtered already. A file is always complete.
Result<FetchedProfile> ReadNamedProfile(const std::string& name, const ApiFlags& api,
                                        const View& view,
                                        const std::optional<std::string>& folded_unit);

}  // namespace sonde
