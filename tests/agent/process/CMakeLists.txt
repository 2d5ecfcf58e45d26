sonde_test(process_test SOURCES cgroup_test.cc process_test.cc PRIVATE sonde_process)
