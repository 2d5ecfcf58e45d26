sonde_test(symbols_test
  SOURCES damaged_file_test.cc debug_info_test.cc isolation_test.cc
    kernel_symbols_test.cc symbol_names_test.cc symbolizer_test.cc
  PRIVATE sonde_symbols
  NEEDS workload_split)
