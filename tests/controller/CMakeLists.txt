sonde_test(controller_test
  SOURCES auth_test.cc embedded_test.cc rig.cc link_test.cc query_test.cc
          state_test.cc store_test.cc
  PRIVATE sonde_controller)
