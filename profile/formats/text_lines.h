// Text as people save it, a line at a time. One thread at a time.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "profile/formats/byte_source.h"
#include "profile/quality.h"

namespace sonde {

inline constexpr size_t kMaxLineSize = size_t{16} << 20;

// The rest of `source`, converted if it is UTF-16 or UTF-32. Must not outlive it.
Result<ByteSource::Pull> AsUtf8(ByteSource& source);

// Removes a line and its LF, CRLF or CR from `text`, and returns it without a byte order mark.
std::string_view TakeLine(std::string_view& text);

class TextLines {
 public:
  explicit TextLines(ByteSource& utf8) : source_(utf8) {}  // Must not outlive it.

  // Empty at the end. The view lasts until the next call.
  Result<std::optional<std::string_view>> Next();

  uint64_t number() const { return number_; }  // Of the last line, from 1.

  // `error`, as a fault of the last line.
  Error At(const Error& error) const;

  // Records that the last line is left out. Fails once there are too many for a profile.
  Status Skip(std::string_view line, std::string_view cause);

  // Notes what was skipped. Fails if there were no `used` lines, or far more skipped ones.
  Status Finish(uint64_t used, Quality& quality) const;

 private:
  Error NotAProfile() const;

  ByteSource& source_;
  std::string long_line_;  // One that spans blocks.
  uint64_t number_ = 0;
  uint64_t skipped_ = 0;
  std::vector<std::string> first_skipped_;
};

}  // namespace sonde
