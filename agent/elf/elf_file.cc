#include "agent/elf/elf_file.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "base/text.h"

namespace sonde {
namespace {

// Linked programs have a few dozen of each. These bound the cost of every search through them.
constexpr size_t kMaxSegments = 1024;
constexpr size_t kMaxSections = SHN_LORESERVE;
constexpr size_t kMaxSectionName = 256;
constexpr size_t kMaxNoteBytes = 64 << 10;
constexpr size_t kMaxBuildId = 64;

// As much of the range as there is.
Bytes Clip(Bytes bytes, uint64_t offset, uint64_t size) {
  ByteReader reader(bytes, offset);
  return reader.ReadBytes(std::min<uint64_t>(size, reader.remaining()));
}

Result<std::vector<ElfSegment>> ReadSegments(Bytes file, const Elf64_Ehdr& header) {
  if (header.e_phnum > kMaxSegments) {
    return Fail(ErrorKind::kLimit, "more than {} program headers", kMaxSegments);
  }
  std::vector<ElfSegment> segments;
  ByteReader reader(file, header.e_phoff);
  for (size_t i = 0; i < header.e_phnum; ++i) {
    const auto raw = reader.Read<Elf64_Phdr>();
    if (!reader.ok() || header.e_phentsize != sizeof raw) {
      return Fail(ErrorKind::kInvalid, "the program headers are damaged");
    }
    segments.push_back({.type = raw.p_type,
                        .flags = raw.p_flags,
                        .offset = {raw.p_offset},
                        .address = {raw.p_vaddr},
                        .file_size = raw.p_filesz,
                        .memory_size = std::min(raw.p_memsz, UINT64_MAX - raw.p_vaddr),
                        .alignment = raw.p_align,
                        .bytes = Clip(file, raw.p_offset, raw.p_filesz)});
  }
  return segments;
}

// A program runs without its section headers, so damage here is not an error.
std::vector<ElfSection> ReadSections(Bytes file, const Elf64_Ehdr& header) {
  if (header.e_shoff == 0 || header.e_shentsize != sizeof(Elf64_Shdr)) return {};
  // The first header holds the numbers that do not fit the file's.
  const auto first = ByteReader(file, header.e_shoff).Read<Elf64_Shdr>();
  const uint64_t count = header.e_shnum != 0 ? header.e_shnum : first.sh_size;
  const uint64_t names_index = header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : first.sh_link;
  if (count > kMaxSections) return {};
  const Bytes table = ByteReader(file, header.e_shoff).ReadBytes(count * sizeof first);
  const auto names_header = ByteReader(table, names_index * sizeof first).Read<Elf64_Shdr>();
  const Bytes names = Clip(file, names_header.sh_offset, names_header.sh_size);

  std::vector<ElfSection> sections;
  for (ByteReader reader(table); !reader.empty();) {
    const auto raw = reader.Read<Elf64_Shdr>();
    sections.push_back(
        {.name = ByteReader(Clip(names, raw.sh_name, kMaxSectionName)).ReadCString(),
         .type = raw.sh_type,
         .flags = raw.sh_flags,
         .address = {raw.sh_addr},
         .size = std::min(raw.sh_size, UINT64_MAX - raw.sh_addr),
         .link = raw.sh_link,
         .bytes = raw.sh_type == SHT_NOBITS ? Bytes() : Clip(file, raw.sh_offset, raw.sh_size)});
  }
  return sections;
}

Bytes SearchNotes(Bytes notes, size_t alignment, std::string_view owner, uint32_t type) {
  ByteReader reader(Clip(notes, 0, kMaxNoteBytes));
  const auto align = [&] { reader.Skip(-reader.offset() % alignment); };
  while (!reader.empty()) {
    const auto header = reader.Read<Elf64_Nhdr>();
    const std::string_view name = AsText(reader.ReadBytes(header.n_namesz));
    align();
    const Bytes contents = reader.ReadBytes(header.n_descsz);
    if (header.n_type == type && name.substr(0, name.find('\0')) == owner) return contents;
    align();
  }
  return {};
}

}  // namespace

Result<std::shared_ptr<const ElfFile>> ElfFile::Open(int fd) {
  std::shared_ptr<ElfFile> file(new ElfFile);
  SONDE_ASSIGN(file->mapping_, MappedFile::Map(fd));
  file->bytes_ = file->mapping_->bytes();
  SONDE_TRY(file->ReadHeaders());
  return file;
}

Result<std::shared_ptr<const ElfFile>> ElfFile::FromBytes(std::string bytes) {
  std::shared_ptr<ElfFile> file(new ElfFile);
  file->owned_bytes_ = std::move(bytes);
  file->bytes_ = AsBytes(file->owned_bytes_);
  SONDE_TRY(file->ReadHeaders());
  return file;
}

Status ElfFile::ReadHeaders() {
  const auto header = ByteReader(bytes_).Read<Elf64_Ehdr>();
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return Fail(ErrorKind::kInvalid, "not an ELF file");
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    return Fail(ErrorKind::kInvalid, "not a 64-bit little-endian ELF file");
  }
  if (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64) {
    return Fail(ErrorKind::kInvalid, "ELF machine {} is neither x86-64 nor arm64",
                header.e_machine);
  }
  machine_ = header.e_machine == EM_X86_64 ? Machine::kX86_64 : Machine::kArm64;
  entry_point_ = {header.e_entry};
  SONDE_ASSIGN(segments_, ReadSegments(bytes_, header));
  sections_ = ReadSections(bytes_, header);
  const auto is_cut_short = [](const ElfSegment& segment) {
    return segment.type == PT_LOAD && segment.bytes.size() < segment.file_size;
  };
  const auto names_the_others = [](const ElfSection& section) {
    return section.type == SHT_STRTAB && !section.name.empty();
  };
  is_damaged_ = std::ranges::any_of(segments_, is_cut_short) ||
                (header.e_shoff != 0 && std::ranges::none_of(sections_, names_the_others));
  return {};
}

const ElfSegment* ElfFile::FindSegment(uint32_t type) const {
  const auto found = std::ranges::find(segments_, type, &ElfSegment::type);
  return found == segments_.end() ? nullptr : &*found;
}

const ElfSection* ElfFile::FindSection(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &ElfSection::name);
  return found == sections_.end() ? nullptr : &*found;
}

const ElfSegment* ElfFile::TlsSegment() const { return FindSegment(PT_TLS); }

bool ElfFile::HasInterpreter() const { return FindSegment(PT_INTERP) != nullptr; }

const ElfSegment* ElfFile::SegmentAt(ElfAddress address) const {
  for (const ElfSegment& segment : segments_) {
    if (segment.type == PT_LOAD && address - segment.address < segment.memory_size) return &segment;
  }
  return nullptr;
}

Bytes ElfFile::BytesAt(ElfAddress address) const {
  const ElfSegment* segment = SegmentAt(address);
  if (segment == nullptr) return {};
  return Clip(segment->bytes, address - segment->address, UINT64_MAX);
}

Bytes ElfFile::FindNote(std::string_view owner, uint32_t type) const {
  for (const ElfSegment& segment : segments_) {
    if (segment.type != PT_NOTE) continue;
    const Bytes note = SearchNotes(segment.bytes, segment.alignment == 8 ? 8 : 4, owner, type);
    if (!note.empty()) return note;
  }
  // Go's linker leaves some notes out of the segment.
  for (const ElfSection& section : sections_) {
    if (section.type != SHT_NOTE || (section.flags & SHF_ALLOC) == 0) continue;
    const Bytes note = SearchNotes(Clip(section.bytes, 0, 1024), 4, owner, type);
    if (!note.empty()) return note;
  }
  return {};
}

std::string ElfFile::BuildId() const {
  const Bytes id = FindNote("GNU", NT_GNU_BUILD_ID);
  return id.size() <= kMaxBuildId ? ToHex(AsText(id)) : std::string();
}

std::optional<uint64_t> ElfFile::DynamicValue(int64_t tag) const {
  const ElfSegment* dynamic = FindSegment(PT_DYNAMIC);
  if (dynamic == nullptr) return std::nullopt;
  for (ByteReader reader(dynamic->bytes); !reader.empty();) {
    const auto entry = reader.Read<Elf64_Dyn>();
    if (entry.d_tag == DT_NULL) break;
    if (entry.d_tag == tag) return entry.d_un.d_val;
  }
  return std::nullopt;
}

// lld and mold pack segments into the file, so one page of it can be mapped for several segments,
// at a different address for each. The offset alone does not tell them apart.
std::optional<ElfAddress> ElfFile::AddressOfMapping(FileOffset offset, uint64_t size) const {
  const auto page_size = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  const FileOffset end = offset + std::min(size, UINT64_MAX - offset.value);
  std::optional<ElfAddress> address;
  std::tuple<bool, bool, uint64_t> best_fit;
  for (const ElfSegment& segment : segments_) {
    const FileOffset shared_start = std::max(offset, segment.offset);
    const FileOffset shared_end = std::min(end, segment.offset + segment.bytes.size());
    if (segment.type != PT_LOAD || shared_start >= shared_end) continue;
    const bool starts_in_first_page = segment.offset - offset < page_size;
    const std::tuple fit((segment.flags & PF_X) != 0, starts_in_first_page,
                         shared_end - shared_start);
    if (fit <= best_fit) continue;
    best_fit = fit;
    address = segment.address + (offset - segment.offset);
  }
  return address;
}

}  // namespace sonde
