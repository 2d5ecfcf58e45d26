#include "base/random.h"

#include <sys/random.h>

#include <cerrno>
#include <system_error>

#include "base/byte_reader.h"

namespace sonde {

std::string RandomBytes(size_t size) {
  std::string bytes(size, '\0');
  for (size_t done = 0; done < size;) {
    const ssize_t got = getrandom(bytes.data() + done, size - done, 0);
    if (got < 0 && errno == EINTR) continue;
    // Not an expected failure, and no substitute would be safe.
    if (got < 0) throw std::system_error(errno, std::generic_category(), "getrandom");
    done += got;
  }
  return bytes;
}

uint64_t RandomUint64() { return ByteReader(AsBytes(RandomBytes(8))).Read<uint64_t>(); }

}  // namespace sonde
