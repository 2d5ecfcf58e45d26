sonde_test(net_test
  SOURCES http_test.cc text_test.cc trust_test.cc web_socket_test.cc
  PRIVATE sonde_net)
