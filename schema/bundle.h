// A file that carries what an agent would have sent on its link. docs/formats.md has the layout.
// Both ends stream, so a bundle may be of any size. One thread at a time may use either.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "schema/link_message.h"

namespace sonde {

// Whose bundle it is. It never holds the secret itself.
struct BundleHead {
  std::string secret_hash;
  link::Hello hello;
};

// Does not own `fd`.
class BundleWriter {
 public:
  static Result<BundleWriter> Start(int fd, BundleHead head);

  // `window` is a whole upload, of any size.
  Status AddWindow(link::Chunk window);
  Status AddReport(const link::RunReport& report);
  // Without this the bundle reads as truncated.
  Status Finish() { return Write(""); }

 private:
  explicit BundleWriter(int fd) : fd_(fd) {}

  Status Write(std::string_view record);

  int fd_;
  uint32_t checksum_ = 0;
};

// Trusts nothing that it reads from `fd`, which it does not own. Errors say whether the file is
// truncated, damaged, from a later release or no bundle at all.
class BundleReader {
 public:
  static Result<BundleReader> Open(int fd);

  const BundleHead& head() const { return head_; }

  // A Chunk that is a whole upload, or a RunReport. Empty at the end; do not call it after that.
  Result<std::optional<link::Message>> Next();

 private:
  explicit BundleReader(int fd) : fd_(fd) {}

  Result<std::string> ReadUpTo(size_t size);
  Result<std::string> ReadChecked(size_t size);
  Result<std::string> ReadRecord();
  Result<std::optional<link::Message>> ReadMessage();
  Error Damaged() const;

  int fd_;
  uint32_t checksum_ = 0;
  uint64_t offset_ = 0;
  BundleHead head_;
};

}  // namespace sonde
