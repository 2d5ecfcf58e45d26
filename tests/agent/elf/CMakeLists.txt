sonde_test(elf_test SOURCES elf_file_test.cc PRIVATE sonde_elf)
