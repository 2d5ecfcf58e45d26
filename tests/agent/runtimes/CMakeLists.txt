sonde_test(runtimes_test SOURCES go_test.cc PRIVATE sonde_runtimes)
