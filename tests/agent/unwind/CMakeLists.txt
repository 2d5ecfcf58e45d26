sonde_test(single_step_test
  SOURCES lookahead_test.cc single_step_test.cc tracer.cc
  PRIVATE sonde_unwind)
