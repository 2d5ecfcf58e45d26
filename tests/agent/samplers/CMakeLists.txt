sonde_test(samplers_test SOURCES samplers_test.cc PRIVATE sonde_samplers)
