// Whole-file reads and writes.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/result.h"

namespace sonde {

inline constexpr size_t kDefaultReadLimit = size_t{2} << 30;

// Reads to the end, so pipes and /proc work. More than `limit` bytes is an error.
Result<std::string> ReadAll(int fd, size_t limit = kDefaultReadLimit);
Result<std::string> ReadFile(const std::string& path, size_t limit = kDefaultReadLimit);

Result<std::string> ReadLink(const std::string& path);

Status WriteAll(int fd, std::string_view bytes);

// Durably replaces `path`, or leaves it as it was. A link is followed, and a device or a pipe is
// written in place.
Status WriteFileAtomically(const std::string& path, std::string_view bytes, mode_t mode = 0666);

// Like mkdir -p. `mode` is for the last folder.
Status CreateDirectories(const std::string& path, mode_t mode = 0700);

}  // namespace sonde
