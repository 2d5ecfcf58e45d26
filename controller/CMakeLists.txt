find_package(Boost 1.81 REQUIRED COMPONENTS json)
find_package(OpenSSL 3 REQUIRED)

# Boost.JSON is slow to compile, so only api/documents.cc and api/requests.cc use it.
sonde_library(sonde_controller
  SOURCES store/records.cc store/sqlite_schema.cc store/sqlite_store.cc
          auth/authority.cc auth/credentials.cc
          fleet/agents.cc fleet/connection.cc fleet/registry.cc
          sessions/overlap.cc sessions/request.cc sessions/sessions.cc
          sessions/state.cc sessions/uploads.cc
          query/aggregate.cc
          api/agent_link.cc api/documents.cc api/requests.cc api/responses.cc api/router.cc
          api/routes.cc
          serve.cc
  PUBLIC sonde_base sonde_net sonde_profile sonde_schema
  PRIVATE Boost::json OpenSSL::Crypto)

sonde_program(sonde-controller
  SOURCES main.cc
  PRIVATE sonde_controller sonde_command_line sonde_console_log)
