// elfutils' libdw, loaded on first use. It is not hardened against damaged files, so use it only in
// isolated work. A DwarfFile is for one thread at a time.
#pragma once

#include <elfutils/libdw.h>

#include <deque>
#include <memory>

#include "agent/elf/elf_file.h"
#include "agent/symbols/shared_library.h"
#include "base/unique_fd.h"

namespace sonde {

struct Libdw {
  // Call nothing unless `library` passes its check, as it has once a DwarfFile exists.
  static const Libdw& Get();

  SharedLibrary library{"libdw.so.1"};
  SONDE_IMPORT(elf_version);
  SONDE_IMPORT(elf_begin);
  SONDE_IMPORT(elf_end);
  SONDE_IMPORT(elf_newscn);
  SONDE_IMPORT(elf_newdata);
  SONDE_IMPORT(elf64_newehdr);
  SONDE_IMPORT(elf64_getshdr);
  SONDE_IMPORT(dwarf_begin_elf);
  SONDE_IMPORT(dwarf_end);
  SONDE_IMPORT(dwarf_errmsg);
  SONDE_IMPORT(dwarf_setalt);
  SONDE_IMPORT(dwarf_get_units);
  SONDE_IMPORT(dwarf_diecu);
  SONDE_IMPORT(dwarf_child);
  SONDE_IMPORT(dwarf_siblingof);
  SONDE_IMPORT(dwarf_tag);
  SONDE_IMPORT(dwarf_ranges);
  SONDE_IMPORT(dwarf_attr);
  SONDE_IMPORT(dwarf_attr_integrate);
  SONDE_IMPORT(dwarf_formstring);
  SONDE_IMPORT(dwarf_formudata);
  SONDE_IMPORT(dwarf_formref_die);
  SONDE_IMPORT(dwarf_getsrc_die);
  SONDE_IMPORT(dwarf_getsrcfiles);
  SONDE_IMPORT(dwarf_filesrc);
  SONDE_IMPORT(dwarf_linesrc);
  SONDE_IMPORT(dwarf_lineno);
};

// The DWARF of one file. Must not outlive that file.
class DwarfFile {
 public:
  // A missing libdw is ErrorKind::kUnavailable.
  static Result<std::unique_ptr<DwarfFile>> Open(const ElfFile& file);

  DwarfFile(const DwarfFile&) = delete;
  DwarfFile& operator=(const DwarfFile&) = delete;
  ~DwarfFile();

  Dwarf* get() const { return dwarf_; }

 private:
  DwarfFile() = default;
  Status AddSections(const ElfFile& file);
  bool AddSection(std::string_view name, uint32_t type, Bytes bytes);

  UniqueFd placeholder_;  // libelf wants a descriptor even for a file that is never written.
  std::string names_ = std::string(1, '\0');
  std::deque<std::string> unpacked_;
  Elf* elf_ = nullptr;
  Dwarf* dwarf_ = nullptr;
};

}  // namespace sonde
