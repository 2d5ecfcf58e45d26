sonde_test(process_test SOURCES process_test.cc PRIVATE sonde_process)
