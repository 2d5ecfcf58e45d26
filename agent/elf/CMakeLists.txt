sonde_library(sonde_elf SOURCES elf_file.cc PUBLIC sonde_base)
