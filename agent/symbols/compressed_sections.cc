#include "agent/symbols/compressed_sections.h"

#include <elf.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "agent/symbols/shared_library.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr uint32_t kZstd = 2;  // ELFCOMPRESS_ZSTD, which glibc 2.36 lacks.
constexpr uint64_t kMaxSection = 1 << 30;
constexpr size_t kMaxMiniDebugInfo = 128 << 20;

struct Lzma {
  SharedLibrary library{"liblzma.so.5"};
  SONDE_IMPORT(lzma_stream_decoder);
  SONDE_IMPORT(lzma_code);
  SONDE_IMPORT(lzma_end);
};

}  // namespace

Result<std::string> DecompressSection(const ElfSection& section) {
  ByteReader reader(section.bytes);
  Elf64_Chdr header = {.ch_type = ELFCOMPRESS_ZLIB};
  if ((section.flags & SHF_COMPRESSED) != 0) {
    header = reader.Read<Elf64_Chdr>();
  } else {
    reader.Skip(std::string_view("ZLIB").size());
    header.ch_size = __builtin_bswap64(reader.Read<uint64_t>());
  }
  if (header.ch_size > kMaxSection) {
    return Fail(ErrorKind::kLimit, "{} unpacks to more than {} MiB", Printable(section.name),
                kMaxSection >> 20);
  }
  const Bytes packed = reader.ReadBytes(reader.remaining());
  std::string bytes(header.ch_size, '\0');
  uLongf size = bytes.size();
  if (header.ch_type == kZstd) {
    size = ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size());
  } else if (uncompress(reinterpret_cast<Bytef*>(bytes.data()), &size, packed.data(),
                        packed.size()) != Z_OK) {
    reader.Invalidate();
  }
  if (reader.ok() && size == bytes.size()) return bytes;
  return Fail(ErrorKind::kInvalid, "{} is damaged", Printable(section.name));
}

Result<std::shared_ptr<const ElfFile>> OpenMiniDebugInfo(const ElfSection& section) {
  static const Lzma lzma;
  SONDE_TRY(lzma.library.Check("MiniDebugInfo", "liblzma5 or xz-libs"));
  lzma_stream stream{};
  lzma_ret state = lzma.lzma_stream_decoder(&stream, kMaxMiniDebugInfo, 0);
  stream.next_in = section.bytes.data();
  stream.avail_in = section.bytes.size();
  std::string bytes;
  while (state == LZMA_OK && stream.total_out < kMaxMiniDebugInfo) {
    bytes.resize(stream.total_out + (256 << 10));
    stream.next_out = reinterpret_cast<uint8_t*>(bytes.data()) + stream.total_out;
    stream.avail_out = bytes.size() - stream.total_out;
    state = lzma.lzma_code(&stream, LZMA_FINISH);
  }
  bytes.resize(stream.total_out);
  lzma.lzma_end(&stream);
  if (state == LZMA_STREAM_END) return ElfFile::FromBytes(std::move(bytes));
  return Fail(ErrorKind::kInvalid, "it is damaged or unpacks to more than {} MiB",
              kMaxMiniDebugInfo >> 20);
}

}  // namespace sonde
