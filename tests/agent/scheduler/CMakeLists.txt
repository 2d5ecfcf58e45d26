sonde_test(scheduler_test SOURCES scheduler_test.cc PRIVATE sonde_scheduler)
