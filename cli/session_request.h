// What a request to the controller says about a recording. Pure.
#pragma once

#include <string>

#include "cli/recording_flags.h"

namespace sonde {

// The members of a JSON object, without its braces.
Result<std::string> RecordingFieldsJson(const RecordingFlags& recording, int64_t upload_nodes);

// A further member with its comma, or nothing without `text`.
std::string TextFieldJson(std::string_view field, const std::optional<std::string>& text);

}  // namespace sonde
