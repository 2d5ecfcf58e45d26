# With SONDE_BUILD_FUZZERS, libFuzzer drives these targets. Otherwise replay.cc runs them over files.
if(SONDE_BUILD_FUZZERS)
  # The samplers' library would bring BPF along.
  set(samplers ${PROJECT_SOURCE_DIR}/agent/samplers)
  add_library(fuzzed_samplers STATIC
    ${samplers}/perf_event.cc ${samplers}/perf_process_events.cc ${samplers}/privileges.cc)
  target_include_directories(fuzzed_samplers PUBLIC ${PROJECT_BINARY_DIR}/layers/agent_samplers)
  target_link_libraries(fuzzed_samplers PUBLIC sonde_process PRIVATE sonde_options)
  set(driver -fsanitize=fuzzer)
else()
  add_library(fuzzed_samplers ALIAS sonde_samplers)
  sonde_library(fuzz_replay SOURCES replay.cc PUBLIC sonde_base)
  set(driver fuzz_replay)
endif()

add_custom_target(fuzzers)
function(sonde_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  sonde_export_folder(${name}_fuzzer PRIVATE)
  target_link_libraries(${name}_fuzzer PRIVATE sonde_options ${driver} ${ARGN})
  if(NOT SONDE_BUILD_FUZZERS)
    target_compile_options(${name}_fuzzer PRIVATE -O0)
  endif()
  add_dependencies(fuzzers ${name}_fuzzer)
endfunction()

sonde_fuzzer(elf sonde_symbols)
sonde_fuzzer(cfi sonde_unwind)
sonde_fuzzer(gopclntab sonde_unwind)
sonde_fuzzer(proc fuzzed_samplers sonde_symbols)

if(NOT SONDE_BUILD_FUZZERS)
  sonde_test(fuzz_test SOURCES seeds_test.cc NEEDS fuzzers)
endif()
