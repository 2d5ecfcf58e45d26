#include "agent/elf/compressed_section.h"

#include <elf.h>
#include <zlib.h>
#include <zstd.h>

namespace sonde {
namespace {

constexpr uint32_t kZstd = 2;  // ELFCOMPRESS_ZSTD, which <elf.h> has only from glibc 2.37.

// zlib's limit. It keeps a small file from claiming much memory.
constexpr size_t kMaxRatio = 1032;

}  // namespace

std::optional<std::vector<uint8_t>> DecompressSection(Bytes section, size_t max_size) {
  ByteReader reader(section);
  const auto header = reader.Read<Elf64_Chdr>();
  const Bytes packed = reader.ReadBytes(reader.remaining());
  if (header.ch_size > max_size || header.ch_size > packed.size() * kMaxRatio) return std::nullopt;
  std::vector<uint8_t> bytes(header.ch_size);
  uLongf size = bytes.size();
  if (header.ch_type == kZstd) {
    size = ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size());
  } else if (header.ch_type != ELFCOMPRESS_ZLIB ||
             uncompress(bytes.data(), &size, packed.data(), packed.size()) != Z_OK) {
    return std::nullopt;
  }
  if (size != bytes.size()) return std::nullopt;
  return bytes;
}

}  // namespace sonde
