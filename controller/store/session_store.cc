#include "controller/store/session_store.h"

#include <array>

#include "controller/store/enum_names.h"

namespace sonde {

constexpr std::array<std::string_view, 8> kRunStates = {
    "pending", "running", "uploading", "done", "cancelled", "skipped", "failed", "expired"};

std::string_view NameOf(RunState state) { return kRunStates.at(static_cast<size_t>(state)); }

std::optional<RunState> ParseRunState(std::string_view name) {
  return Named<RunState>(kRunStates, name);
}

}  // namespace sonde
