sonde_test(bpf_test SOURCES go_labels_test.cc step_test.cc PRIVATE sonde_samplers)
