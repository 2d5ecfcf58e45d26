// Stores a profile file as a session. Any thread may call it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "controller/store/session_store.h"
#include "controller/store/store.h"
#include "profile/formats/folded_unit.h"

namespace sonde {

inline constexpr std::string_view kLargeImportAdvice =
    "use `sonde import`, which reads a file of up to 2 GiB by itself, sends it in a compact form "
    "and can cut it with --max-nodes";

struct FileImport {
  std::string_view bytes;  // In any format that ReadProfile knows.
  FoldedUnit folded_unit = FoldedUnit::kUnknown;
  std::string name;
  AgentLabels labels;  // For every sample.
  std::string token_id;
  std::optional<std::string> idempotency_key;
};

// Reads "key=value,key=value", in which a backslash makes the next character plain.
Result<AgentLabels> ParseImportLabels(std::string_view text);

// Stores all of the file or nothing. With a key that the token has used for the same import, gives
// that session again. A file past profile/import_limits.h is ErrorKind::kLimit.
Result<Session> ImportFile(Store& store, const FileImport& file, WallTime now);

}  // namespace sonde
