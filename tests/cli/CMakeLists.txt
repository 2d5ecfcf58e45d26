file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
sonde_test(cli_test SOURCES ${sources} PRIVATE sonde_cli sonde_test_profiles
  NEEDS sonde workload_split)
