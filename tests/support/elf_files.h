// Builds and opens ELF files, and asks binutils about them. For tests that link sonde_elf.
#pragma once

#include <fcntl.h>
#include <link.h>

#include <map>
#include <sstream>

#include "agent/elf/elf_file.h"
#include "base/file.h"
#include "base/unique_fd.h"
#include "tests/support/files.h"
#include "tests/support/subprocess.h"
#include "tests/support/test.h"

namespace sonde {

inline std::shared_ptr<const ElfFile> OpenElf(const std::string& path) {
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return Must(ElfFile::Open(fd.get()));
}

inline std::shared_ptr<const ElfFile> OpenWithoutSectionHeaders(const std::string& path) {
  std::string bytes = Must(ReadFile(path));
  bytes.replace(offsetof(Elf64_Ehdr, e_shoff), sizeof(Elf64_Off), sizeof(Elf64_Off), '\0');
  return Must(ElfFile::FromBytes(std::move(bytes)));
}

// The path of a library that this process has loaded, such as "libc.so.6".
inline std::string LoadedLibrary(const std::string& name) {
  for (const link_map* library = _r_debug.r_map; library != nullptr; library = library->l_next) {
    if (std::string_view(library->l_name).ends_with("/" + name)) return library->l_name;
  }
  throw std::runtime_error(name + " is not loaded");
}

// Compiles `source` as a file called `name`, whose extension gives the language.
inline std::string Compile(const TemporaryDirectory& folder, const std::string& name,
                           std::string_view source, const Arguments& flags = {},
                           const std::string& compiler = "gcc") {
  std::string output = folder / "program";
  Arguments command = {compiler, "-O2", "-o", output, folder.Write(name, source)};
  command.insert(command.end(), flags.begin(), flags.end());
  OutputOf(command);
  return output;
}

// The defined symbols according to nm.
inline std::map<std::string, ElfAddress> SymbolsOf(const std::string& path, bool dynamic = false) {
  std::istringstream lines(OutputOf({"nm", "-P", "--defined-only", dynamic ? "-D" : "-p", path}));
  std::map<std::string, ElfAddress> symbols;
  for (std::string line; std::getline(lines, line);) {
    std::string name;
    char type = 0;
    ElfAddress address;
    std::istringstream(line) >> name >> type >> std::hex >> address.value;
    symbols[name.substr(0, name.find('@'))] = address;
  }
  return symbols;
}

}  // namespace sonde
