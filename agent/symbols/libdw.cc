#include "agent/symbols/libdw.h"

#include <sys/eventfd.h>

#include <array>

#include "agent/symbols/compressed_sections.h"

namespace sonde {

const Libdw& Libdw::Get() {
  static const Libdw libdw;
  return libdw;
}

// libdw is shown a file made up in memory, with only the sections that frames need. So it unpacks
// no others, and sees no link that it would follow, as root, to a path of the binary's choosing.
Result<std::unique_ptr<DwarfFile>> DwarfFile::Open(const ElfFile& file) {
  const Libdw& dw = Libdw::Get();
  SONDE_TRY(dw.library.Check("inline frames, files and lines", "libdw1 or elfutils-libs"));
  std::unique_ptr<DwarfFile> result(new DwarfFile);
  result->placeholder_.Reset(eventfd(0, EFD_CLOEXEC));
  dw.elf_version(EV_CURRENT);
  result->elf_ = dw.elf_begin(result->placeholder_.get(), ELF_C_WRITE, nullptr);
  Elf64_Ehdr* header = dw.elf64_newehdr(result->elf_);
  if (header == nullptr) return Fail("libelf cannot start");
  header->e_ident[EI_CLASS] = ELFCLASS64;
  header->e_ident[EI_DATA] = ELFDATA2LSB;
  header->e_shstrndx = 1;
  SONDE_TRY(result->AddSections(file));
  result->dwarf_ = dw.dwarf_begin_elf(result->elf_, DWARF_C_READ, nullptr);
  if (result->dwarf_ == nullptr) return Fail(ErrorKind::kInvalid, "{}", dw.dwarf_errmsg(-1));
  return result;
}

DwarfFile::~DwarfFile() {
  Libdw::Get().dwarf_end(dwarf_);
  Libdw::Get().elf_end(elf_);
}

Status DwarfFile::AddSections(const ElfFile& file) {
  constexpr std::array<std::string_view, 9> kNeeded = {
      "info", "abbrev", "line", "line_str", "str", "str_offsets", "addr", "ranges", "rnglists"};
  for (const std::string_view part : kNeeded) names_ += fmt::format(".debug_{}{}", part, '\0');
  bool added = AddSection("", SHT_STRTAB, AsBytes(names_));
  for (const std::string_view part : kNeeded) {
    const std::string name = fmt::format(".debug_{}", part);
    const ElfSection* section = file.FindSection(name);
    if (section == nullptr) section = file.FindSection(fmt::format(".zdebug_{}", part));
    if (section == nullptr || section->bytes.empty()) continue;
    Bytes bytes = section->bytes;
    if ((section->flags & SHF_COMPRESSED) != 0 || section->name != name) {
      SONDE_ASSIGN(unpacked_.emplace_back(), DecompressSection(*section));
      bytes = AsBytes(unpacked_.back());
    }
    added = added && AddSection(name, SHT_PROGBITS, bytes);
  }
  return added ? Status() : Fail("libelf is out of memory");
}

bool DwarfFile::AddSection(std::string_view name, uint32_t type, Bytes bytes) {
  const Libdw& dw = Libdw::Get();
  Elf_Scn* section = dw.elf_newscn(elf_);
  Elf64_Shdr* header = dw.elf64_getshdr(section);
  Elf_Data* data = dw.elf_newdata(section);
  if (header == nullptr || data == nullptr) return false;
  header->sh_name = names_.find(std::string(name) + '\0');
  header->sh_type = type;
  header->sh_size = data->d_size = bytes.size();
  data->d_buf = const_cast<uint8_t*>(bytes.data());
  return true;
}

}  // namespace sonde
