find_package(ZLIB REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)

sonde_library(sonde_elf
  SOURCES compressed_section.cc elf_file.cc relocations.cc
  PUBLIC sonde_base
  PRIVATE ZLIB::ZLIB PkgConfig::ZSTD)
