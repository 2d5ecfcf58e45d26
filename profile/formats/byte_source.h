// Bytes that are pulled a block at a time, so that a reader never holds a whole file. One thread at
// a time.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"

namespace sonde {

class ByteSource {
 public:
  // Fills the start of `room` and returns how much of it, which is 0 only at the end.
  using Pull = std::function<Result<size_t>(std::span<char> room)>;

  explicit ByteSource(Pull pull) : pull_(std::move(pull)) {}
  explicit ByteSource(std::string_view bytes) : ready_(bytes) {}  // Must not outlive them.
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;

  // Reads a file or a pipe, and does not close it.
  static ByteSource OfDescriptor(int fd);

  // All that is ready, without consuming it: at least `size` bytes, unless the input ends sooner.
  // The view lasts until the next Peek or Read. After an error, do not call again.
  Result<std::string_view> Peek(size_t size = 1) {
    if (ready_.size() < size) SONDE_TRY(Fill(size));
    return ready_;
  }

  // Consumes bytes that Peek has shown.
  void Skip(size_t size) {
    ready_.remove_prefix(size);
    offset_ += size;
  }

  // Consumes and copies as Pull does.
  Result<size_t> Read(std::span<char> room);

  uint64_t offset() const { return offset_; }  // How much has been consumed.

 private:
  Status Fill(size_t size);

  Pull pull_;  // Empty once all is ready.
  std::string buffer_;
  std::string_view ready_;
  uint64_t offset_ = 0;
};

// The ErrorKind::kLimit for input of more than `limit` bytes.
Error TooManyBytes(uint64_t limit);

// The rest of `source`, failing with ErrorKind::kLimit past `limit` bytes. Must not outlive it.
ByteSource Limited(ByteSource& source, uint64_t limit);

}  // namespace sonde
