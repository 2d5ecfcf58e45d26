sonde_library(sonde_samplers
  SOURCES bpf_programs.cc bpf_records.cc bpf_sampler.cc bpf_support.cc bpf_tables.cc
          bpf_thread_labels.cc go_layout_for_bpf.cc host_samplers.cc name_pattern.cc perf_event.cc
          perf_process_events.cc perf_sampler.cc perf_samples.cc perf_targets.cc
          perf_thread_names.cc perf_timers.cc privileges.cc slot_ring.cc thread_variable_finder.cc
  PUBLIC sonde_recorder
  PRIVATE sonde_sampler)
