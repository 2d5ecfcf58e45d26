find_package(Boost 1.81 REQUIRED)

# Boost is slow to compile, so only event_loop.cc, http_parser.cc and web_socket_framing.cc use it.
sonde_library(sonde_net
  SOURCES web_socket_framing.cc event_loop.cc http_parser.cc channel.cc dial.cc endpoint.cc http.cc
          http_client.cc proxy.cc server.cc server_connection.cc socket_address.cc tls.cc token.cc
          url.cc web_socket.cc web_socket_client.cc worker_pool.cc
  PUBLIC sonde_base
  PRIVATE Boost::headers sonde_openssl)
if(SONDE_SANITIZE MATCHES thread)
  target_compile_options(sonde_net PRIVATE -Wno-tsan) # Asio has fences, which TSan cannot follow.
endif()
