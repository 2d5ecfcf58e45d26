// The headers of a 64-bit little-endian ELF file, and its bytes by address. Opening reads only the
// headers. Immutable once built, so threads may share it. Views into it live as long as it does.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/elf/address.h"
#include "base/byte_reader.h"
#include "base/mapped_file.h"
#include "base/result.h"

namespace sonde {

enum class Machine { kX86_64, kArm64 };

// `end` is the first address past the range.
struct ElfRange {
  ElfAddress start;
  ElfAddress end;

  bool Contains(ElfAddress address) const { return start <= address && address < end; }
  friend bool operator==(ElfRange, ElfRange) = default;
};

struct ElfSegment {
  uint32_t type = 0;   // PT_
  uint32_t flags = 0;  // PF_
  FileOffset offset;
  ElfAddress address;
  uint64_t file_size = 0;
  uint64_t memory_size = 0;
  uint64_t alignment = 0;
  Bytes bytes;  // As many of them as the file holds.
};

struct ElfSection {
  std::string_view name;
  uint32_t type = 0;   // SHT_
  uint64_t flags = 0;  // SHF_
  ElfAddress address;
  uint64_t size = 0;
  uint32_t link = 0;
  Bytes bytes;  // As many of them as the file holds.
};

class ElfFile {
 public:
  // `fd` may be closed afterwards.
  static Result<std::shared_ptr<const ElfFile>> Open(int fd);
  static Result<std::shared_ptr<const ElfFile>> FromBytes(std::string bytes);

  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;

  Bytes bytes() const { return bytes_; }
  Machine machine() const { return machine_; }
  ElfAddress entry_point() const { return entry_point_; }
  const std::vector<ElfSegment>& segments() const { return segments_; }
  // Empty when the section headers are missing or damaged. Indexed as in the file.
  const std::vector<ElfSection>& sections() const { return sections_; }

  // Whether the file ends inside a loadable segment, or names section headers that make no sense.
  bool is_damaged() const { return is_damaged_; }

  // The first of that type or name, or null.
  const ElfSegment* FindSegment(uint32_t type) const;
  const ElfSection* FindSection(std::string_view name) const;

  const ElfSegment* TlsSegment() const;
  bool HasInterpreter() const;

  // The loadable segment whose memory holds `address`, or null.
  const ElfSegment* SegmentAt(ElfAddress address) const;

  // From `address` to the end of its segment's bytes. Empty when the file has none there.
  Bytes BytesAt(ElfAddress address) const;

  // The contents of the first note with this owner and type, or empty.
  Bytes FindNote(std::string_view owner, uint32_t type) const;

  // The GNU build id in lower-case hex, or empty.
  std::string BuildId() const;

  // The value of the first dynamic entry with this DT_ tag.
  std::optional<uint64_t> DynamicValue(int64_t tag) const;

  // The address of the first byte of an executable mapping of `size` bytes at `offset`. Empty when
  // the mapping holds no part of any loadable segment.
  std::optional<ElfAddress> AddressOfMapping(FileOffset offset, uint64_t size) const;

 private:
  ElfFile() = default;
  Status ReadHeaders();

  std::unique_ptr<MappedFile> mapping_;
  std::string owned_bytes_;
  Bytes bytes_;
  Machine machine_ = Machine::kX86_64;
  ElfAddress entry_point_;
  std::vector<ElfSegment> segments_;
  std::vector<ElfSection> sections_;
  bool is_damaged_ = false;
};

}  // namespace sonde
