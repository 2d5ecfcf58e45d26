find_package(Boost 1.81 REQUIRED COMPONENTS json)

sonde_library(sonde_test_fleet SOURCES fleet.cc PUBLIC sonde_test_support Boost::json)
target_compile_options(sonde_test_fleet PRIVATE -O0)
add_dependencies(sonde_test_fleet sonde_programs)

sonde_test(controller_e2e_test
  SOURCES api_test.cc session_test.cc
  PRIVATE sonde_test_fleet
  NEEDS workload_split)

sonde_test(link_e2e_test
  SOURCES link_test.cc
  PRIVATE sonde_net sonde_profile sonde_schema sonde_test_fleet
  NEEDS workload_split)
