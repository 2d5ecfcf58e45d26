sonde_test(net_test
  SOURCES http_test.cc proxy_test.cc text_test.cc trust_test.cc web_socket_test.cc
  PRIVATE sonde_net)
if(SONDE_SANITIZE MATCHES undefined)
  # This check opens a pipe, so it fails by itself in the test that uses up all descriptors.
  get_target_property(sources net_test SOURCES)
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -fno-sanitize=vptr)
endif()
