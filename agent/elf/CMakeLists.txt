sonde_library(sonde_elf SOURCES elf_file.cc relocations.cc PUBLIC sonde_base)
