#include "agent/runtimes/go_module.h"

#include <elf.h>

#include <algorithm>
#include <array>

#include "agent/elf/relocations.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr size_t kWord = 8;
constexpr int kLastKnownGoRelease = 26;

// Words of runtime.moduledata (runtime/symtab.go). It opens with a pointer to the table's header
// and six slices of the table, and that much has not changed since Go 1.16.
enum ModuleWord : size_t {
  kHeader = 0,
  kFunctionNames = 1,
  kUnitFiles = 4,
  kFileNames = 7,
  kValueTables = 10,
  kFunctions = 13,
  kFunctionIndex = 16,
  kText = 22,
  kTypesBeforeGo120 = 35,
  kTypes = 37,
};

// runtime.pcHeader, as far as all formats agree.
struct TableHeader {
  uint32_t magic;
  uint16_t padding;
  uint8_t instruction_size;
  uint8_t pointer_size;
  uint64_t function_count;
};

constexpr uint32_t kGoBuildIdNote = 4;
constexpr std::string_view kBuildInfoMagic = "\xff Go buildinf:";
constexpr size_t kBuildInfoSearchSize = 64 << 10;

bool IsData(const ElfSegment& segment) {
  return segment.type == PT_LOAD && (segment.flags & PF_W) != 0;
}

struct BuildInfo {
  ElfAddress address;
  Bytes bytes;
};

BuildInfo FindBuildInfo(const ElfFile& file) {
  if (const ElfSection* section = file.FindSection(".go.buildinfo")) {
    return {section->address, section->bytes};
  }
  if (!file.sections().empty()) return {};
  for (const ElfSegment& segment : file.segments()) {
    if (!IsData(segment)) continue;
    const size_t at = AsText(segment.bytes).substr(0, kBuildInfoSearchSize).find(kBuildInfoMagic);
    if (at != std::string_view::npos) return {segment.address + at, segment.bytes.subspan(at)};
  }
  return {};
}

// The format is described in debug/buildinfo. Before Go 1.18 the version is behind two pointers.
std::string_view ReadVersion(const ElfFile& file, const Relocations& relocations) {
  constexpr uint8_t kVersionIsInline = 2;
  const BuildInfo info = FindBuildInfo(file);
  ByteReader reader(info.bytes, kBuildInfoMagic.size() + 1);
  if ((reader.Read<uint8_t>() & kVersionIsInline) != 0) {
    reader.Skip(2 * kWord);
    return AsText(reader.ReadBytes(reader.ReadUleb128()));
  }
  const ElfAddress string = relocations.PointerAt(info.address + reader.offset());
  const auto size = ByteReader(file.BytesAt(string), kWord).Read<uint64_t>();
  return AsText(ByteReader(file.BytesAt(relocations.PointerAt(string))).ReadBytes(size));
}

// From "go1.19.8" or "devel go1.27-0a1b2c3".
std::optional<int> ParseRelease(std::string_view version) {
  constexpr std::string_view kPrefix = "go1.";
  const size_t at = version.find(kPrefix);
  if (at == std::string_view::npos) return std::nullopt;
  version.remove_prefix(at + kPrefix.size());
  return ParseInteger<int>(version.substr(0, version.find_first_not_of("0123456789")));
}

std::optional<GoTableFormat> FormatOf(uint32_t magic) {
  switch (magic) {
    case 0xfffffffa:
      return GoTableFormat::kGo116;
    case 0xfffffff0:
      return GoTableFormat::kGo118;
    case 0xfffffff1:
      return GoTableFormat::kGo120;
    default:
      return std::nullopt;
  }
}

// Tells runtime.moduledata by its slices, each as long as its capacity. Unlike pointers, those
// numbers are in the file whichever linker made it.
bool HasModuleShape(ByteReader reader) {
  reader.Skip(kFunctionNames * kWord);
  for (size_t slice = kFunctionNames; slice <= kFunctionIndex; slice += 3) {
    const auto [pointer, size, capacity] = reader.Read<std::array<uint64_t, 3>>();
    if (size == 0 || size != capacity) return false;
  }
  return true;
}

// Reads what may be runtime.moduledata.
class ModuleReader {
 public:
  ModuleReader(const ElfFile& file, const Relocations& relocations, ElfAddress address,
               std::optional<int> release)
      : file_(file), relocations_(relocations), address_(address), release_(release) {}

  std::optional<GoModule> Read() const {
    const auto header = ByteReader(file_.BytesAt(Pointer(kHeader))).Read<TableHeader>();
    const std::optional<GoTableFormat> format = FormatOf(header.magic);
    if (!format || header.pointer_size != kWord || header.instruction_size == 0 ||
        header.function_count + 1 != Number(kFunctionIndex + 1)) {
      return std::nullopt;
    }
    GoModule module = {.release = release_,
                       .format = *format,
                       .instruction_size = header.instruction_size,
                       .function_count = header.function_count,
                       .function_names = Slice(kFunctionNames),
                       .unit_files = Slice(kUnitFiles, sizeof(uint32_t)),
                       .file_names = Slice(kFileNames),
                       .value_tables = Slice(kValueTables),
                       .functions = Slice(kFunctions),
                       .functions_address = Pointer(kFunctions),
                       .text_start = Pointer(kText)};
    if (module.function_count >= module.functions.size() / kWord) return std::nullopt;
    ReadTypesAndFunctionData(module);
    return module;
  }

 private:
  // Up to Go 1.26 the fields are types, etypes, rodata and gofunc. Later releases put more between
  // them. There gofunc is the one that points just past the function records.
  void ReadTypesAndFunctionData(GoModule& module) const {
    constexpr size_t kMaxAddedFields = 8;
    constexpr size_t kMaxPadding = 64;
    const size_t first = module.format == GoTableFormat::kGo120 ? kTypes : kTypesBeforeGo120;
    const ElfAddress types = Pointer(first);
    const size_t available = file_.BytesAt(types).size();
    module.types = {types, types + std::min<uint64_t>(available, Pointer(first + 1) - types)};
    if (module.format == GoTableFormat::kGo116) return;
    if (release_.value_or(0) <= kLastKnownGoRelease) {
      module.function_data = Pointer(first + 3);
      return;
    }
    module.types.end = types + available;
    const ElfAddress records_end = module.functions_address + module.functions.size();
    for (size_t word = first + 3; word <= first + 3 + kMaxAddedFields; ++word) {
      if (Pointer(word) - records_end >= kMaxPadding) continue;
      module.function_data = Pointer(word);
      return;
    }
  }

  ElfAddress Pointer(size_t word) const { return relocations_.PointerAt(address_ + word * kWord); }

  uint64_t Number(size_t word) const {
    return ByteReader(file_.BytesAt(address_), word * kWord).Read<uint64_t>();
  }

  Bytes Slice(size_t word, size_t element_size = 1) const {
    const Bytes rest = file_.BytesAt(Pointer(word));
    return rest.first(std::min<uint64_t>(rest.size(), Number(word + 1) * element_size));
  }

  const ElfFile& file_;
  const Relocations& relocations_;
  ElfAddress address_;
  std::optional<int> release_;
};

std::optional<GoModule> SearchForModule(const ElfFile& file, const Relocations& relocations,
                                        std::optional<int> release, ElfAddress address,
                                        Bytes data) {
  for (size_t offset = -address.value % kWord; offset < data.size(); offset += kWord) {
    if (!HasModuleShape(ByteReader(data, offset))) continue;
    if (auto module = ModuleReader(file, relocations, address + offset, release).Read())
      return module;
  }
  return std::nullopt;
}

// The table is found through the module, because not every kind of link gives it a section.
std::optional<GoModule> SearchForModule(const ElfFile& file, const Relocations& relocations,
                                        std::optional<int> release) {
  for (const std::string_view name : {".go.module", ".noptrdata"}) {
    const ElfSection* section = file.FindSection(name);
    if (section == nullptr) continue;
    auto module = SearchForModule(file, relocations, release, section->address, section->bytes);
    if (module) return module;
  }
  size_t budget = file.bytes().size();  // Damaged segments may all cover the same bytes.
  for (const ElfSegment& segment : file.segments()) {
    if (!IsData(segment) || segment.bytes.size() > budget) continue;
    budget -= segment.bytes.size();
    auto module = SearchForModule(file, relocations, release, segment.address, segment.bytes);
    if (module) return module;
  }
  return std::nullopt;
}

}  // namespace

bool IsGoProgram(const ElfFile& file) {
  return file.FindSection(".gopclntab") != nullptr ||
         !file.FindNote("Go", kGoBuildIdNote).empty() || !FindBuildInfo(file).bytes.empty();
}

Result<GoModule> FindGoModule(const ElfFile& file) {
  if (!IsGoProgram(file)) return Fail(ErrorKind::kNotFound, "not a Go program");
  const Relocations relocations(file);
  const std::string_view version = ReadVersion(file, relocations);
  std::optional<GoModule> module = SearchForModule(file, relocations, ParseRelease(version));
  if (!module) {
    return Fail(ErrorKind::kInvalid,
                "the Go function table is damaged or in an unknown format (built by {})",
                version.empty() ? "an unknown release" : Quote(version));
  }
  return *module;
}

}  // namespace sonde
