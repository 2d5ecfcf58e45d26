sonde_library(sonde_runtimes
  SOURCES go_function_table.cc go_layout.cc go_module.cc go_types.cc
  PUBLIC sonde_elf)
