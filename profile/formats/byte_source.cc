#include "profile/formats/byte_source.h"

#include <unistd.h>

#include <cstring>

#include "profile/value_text.h"

namespace sonde {

ByteSource ByteSource::OfDescriptor(int fd) {
  return ByteSource([fd](std::span<char> room) -> Result<size_t> {
    ssize_t size = 0;
    do {
      size = read(fd, room.data(), room.size());
    } while (size < 0 && errno == EINTR);
    if (size < 0) return SystemError(errno, "reading failed");
    return static_cast<size_t>(size);
  });
}

Result<size_t> ByteSource::Read(std::span<char> room) {
  SONDE_ASSIGN(const std::string_view ready, Peek());
  const size_t size = ready.copy(room.data(), room.size());
  Skip(size);
  return size;
}

Status ByteSource::Fill(size_t size) {
  constexpr size_t kBlockSize = size_t{64} << 10;
  if (!pull_) return {};
  size_t held = ready_.size();
  if (held > 0 && ready_.data() != buffer_.data())
    std::memmove(buffer_.data(), ready_.data(), held);
  ready_ = {};
  while (held < size && pull_) {
    // It grows with what arrives, since `size` may be a number that a damaged file claims.
    if (buffer_.size() < held + kBlockSize) buffer_.resize(held + kBlockSize);
    SONDE_ASSIGN(const size_t pulled, pull_({buffer_.data() + held, kBlockSize}));
    if (pulled == 0) pull_ = nullptr;
    held += pulled;
  }
  ready_ = {buffer_.data(), held};
  return {};
}

Error TooManyBytes(uint64_t limit) {
  return Fail(ErrorKind::kLimit, "it passes the limit of {} decompressed; record less, or split it",
              FormatWeight(limit, "bytes"));
}

ByteSource Limited(ByteSource& source, uint64_t limit) {
  return ByteSource([&source, limit, left = limit](std::span<char> room) mutable -> Result<size_t> {
    SONDE_ASSIGN(const size_t size, source.Read(room));
    if (size > left) return TooManyBytes(limit);
    left -= size;
    return size;
  });
}

}  // namespace sonde
