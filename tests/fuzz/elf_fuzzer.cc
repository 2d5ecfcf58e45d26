// Fuzzes the headers, notes, relocations, compressed sections and symbol tables of an ELF file.
#include <elf.h>

#include <algorithm>

#include "agent/elf/compressed_section.h"
#include "agent/elf/relocations.h"
#include "agent/symbols/plt.h"
#include "agent/symbols/symbol_names.h"
#include "agent/symbols/symbol_table.h"
#include "tests/fuzz/target.h"

namespace sonde {
namespace {

constexpr size_t kMaxAddresses = 128;
constexpr size_t kMaxDecompressedSize = 1 << 20;

std::vector<ElfAddress> ReadHeaders(const ElfFile& file) {
  std::vector<ElfAddress> addresses = {{0}, {UINT64_MAX}, file.entry_point()};
  for (const ElfSegment& segment : file.segments()) {
    Touch(segment.bytes);
    addresses.push_back(segment.address + segment.memory_size / 2);
    addresses.push_back(
        file.AddressOfMapping(segment.offset, segment.memory_size).value_or(ElfAddress{}));
  }
  for (const ElfSection& section : file.sections()) {
    Touch(section.name);
    Touch(section.bytes);
    if ((section.flags & SHF_COMPRESSED) != 0) {
      const auto bytes = DecompressSection(section.bytes, kMaxDecompressedSize);
      PROMISE(!bytes || bytes->size() <= kMaxDecompressedSize);
    }
    if ((section.flags & SHF_ALLOC) == 0) continue;
    addresses.push_back(section.address + 16);
    addresses.push_back(section.address + (section.size - 1));
  }
  PROMISE(file.BuildId().size() <= 128);
  addresses.resize(std::min(addresses.size(), kMaxAddresses));
  std::sort(addresses.begin(), addresses.end());
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  return addresses;
}

void Read(const ElfFile& file) {
  const std::vector<ElfAddress> addresses = ReadHeaders(file);
  const Relocations relocations(file);
  for (const ElfAddress address : addresses) {
    Touch(file.BytesAt(relocations.PointerAt(address)));
    Touch(FindPltTarget(file, address));
  }
  const Result<EhFrameTable> table = EhFrameTable::Open(file);
  const auto names = FindFunctionNames(file, table.ok() ? &*table : nullptr, addresses);
  PROMISE(names.size() == addresses.size());
  for (const std::string_view name : names) Touch(ReadableName(name));
}

}  // namespace
}  // namespace sonde

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto file = sonde::ElfFile::FromBytes(std::string(sonde::AsText({data, size})));
  if (file.ok()) sonde::Read(**file);
  return 0;
}
