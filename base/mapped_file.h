#pragma once

#include <memory>

#include "base/byte_reader.h"
#include "base/result.h"

namespace sonde {

// A read-only mapping of a whole file that someone else may truncate. Touching the lost part would
// raise SIGBUS; here it reads as zeros instead, which parsers treat like any other damage. Threads
// may share it.
class MappedFile {
 public:
  // `fd` must be a regular file, and may be closed afterwards.
  static Result<std::unique_ptr<MappedFile>> Map(int fd);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  Bytes bytes() const { return bytes_; }

 private:
  MappedFile(Bytes bytes, size_t slot) : bytes_(bytes), slot_(slot) {}

  Bytes bytes_;
  size_t slot_;
};

}  // namespace sonde
