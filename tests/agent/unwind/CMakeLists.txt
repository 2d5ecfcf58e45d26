sonde_test(single_step_test
  SOURCES cgo_glue_rules_test.cc lookahead_test.cc single_step_test.cc tracer.cc
  PRIVATE sonde_unwind)
