sonde_test(cli_test
  SOURCES command_line_test.cc files_test.cc
  PRIVATE sonde_cli sonde_test_profiles
  NEEDS sonde)
