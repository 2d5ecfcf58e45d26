sonde_test(plans_test
  SOURCES device.cc look_back_test.cc schedule_test.cc trigger_test.cc
  PRIVATE sonde_dispatcher)
