sonde_test(base_test
  SOURCES byte_reader_test.cc config_test.cc file_test.cc quantity_test.cc sqlite_test.cc
          text_test.cc
  PRIVATE sonde_base sonde_command_line)
