sonde_test(base_test
  SOURCES byte_reader_test.cc file_test.cc sqlite_test.cc text_test.cc
  PRIVATE sonde_base)
