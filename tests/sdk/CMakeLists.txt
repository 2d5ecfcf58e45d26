# The public calls, and the life of the SDK in its host.
sonde_workload(embedding SOURCES ../workloads/embedding.cc LINK LINKER:--enable-new-dtags)
set_target_properties(workload_embedding PROPERTIES CXX_STANDARD 11)
target_link_libraries(workload_embedding PRIVATE sonde::sonde Threads::Threads)
sonde_workload(own_libraries SOURCES ../workloads/own_libraries.c LINK -rdynamic)
target_link_libraries(workload_own_libraries PRIVATE sonde::sonde OpenSSL::SSL SQLite::SQLite3)
sonde_workload(forking SOURCES ../workloads/forking.c LINK -pthread)
if(SONDE_SANITIZE)
  target_link_options(workload_embedding PRIVATE -fsanitize=${SONDE_SANITIZE})
  target_link_options(workload_own_libraries PRIVATE -fsanitize=${SONDE_SANITIZE})
endif()

sonde_test(embedding_test
  SOURCES embedding_test.cc local_recording_test.cc options_test.cc
  PRIVATE sonde::sonde sonde_recorded sonde_test_fleet
  NEEDS workload_confined workload_deep workload_embedding workload_forking workload_own_libraries)

sonde_workload(unaware_host SOURCES ../workloads/unaware_host.c LINK -pthread)
sonde_test(unaware_host_test
  SOURCES unaware_host_test.cc
  PRIVATE sonde_recorded
  NEEDS sonde_shared workload_unaware_host)

# The SDK in a fleet.
sonde_test(embedded_agent_test SOURCES embedded_agent_test.cc PRIVATE sonde_process sonde_scheduler)
add_executable(sdk_fleet_host fleet_host.c)
target_link_libraries(sdk_fleet_host PRIVATE sonde::sonde)
sonde_test(sdk_fleet_test SOURCES fleet_test.cc PRIVATE sonde_test_fleet NEEDS sdk_fleet_host)
target_compile_definitions(sdk_fleet_test PRIVATE FLEET_HOST="$<TARGET_FILE:sdk_fleet_host>")

# The signal sampler.
sonde_workload(signal_host SOURCES ../workloads/signal_host.cc)
target_link_libraries(workload_signal_host PRIVATE sonde::sonde)
if(SONDE_SANITIZE)
  target_link_options(workload_signal_host PRIVATE -fsanitize=${SONDE_SANITIZE})
endif()
foreach(twin first_twin other_twin)
  add_library(workload_${twin} MODULE ../workloads/twin.c)
  target_compile_options(workload_${twin} PRIVATE -O2 -fomit-frame-pointer -DTWIN=${twin})
  set_target_properties(workload_${twin} PROPERTIES
    PREFIX "" OUTPUT_NAME ${twin} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)
endforeach()
sonde_test(signal_sampler_test
  SOURCES signal_sampler_test.cc
  PRIVATE sonde_recorded
  NEEDS workload_confined workload_first_twin workload_other_twin workload_signal_host)

# Only the code that threads share is compiled again for ThreadSanitizer.
if(NOT SONDE_SANITIZE OR SONDE_SANITIZE STREQUAL thread)
  set(shared_by_threads agent/recorder/recording.cc sdk/capture_ring.cc sdk/own_mappings.cc
    sdk/own_stack.cc sdk/signal_sampler.cc sdk/timer_signal.cc)
  list(TRANSFORM shared_by_threads PREPEND ${PROJECT_SOURCE_DIR}/)
  sonde_workload(signal_races SOURCES signal_races.cc ${shared_by_threads}
    FLAGS -O1 -fsanitize=thread LINK -fsanitize=thread)
  target_link_libraries(workload_signal_races PRIVATE sonde_options sonde_sdk)
  add_dependencies(signal_sampler_test workload_signal_races)
endif()

# Thread labels.
sonde_workload(labelled SOURCES ../workloads/labelled.c)
target_link_libraries(workload_labelled PRIVATE sonde::sonde)
if(SONDE_SANITIZE)
  target_link_options(workload_labelled PRIVATE -fsanitize=${SONDE_SANITIZE})
endif()
sonde_test(thread_labels_test
  SOURCES thread_labels_test.cc
  PRIVATE sonde_recorded sonde_sdk
  NEEDS sonde workload_labelled workload_otel_gnu)
target_link_options(thread_labels_test PRIVATE LINKER:--export-dynamic-symbol=otel_thread_ctx_v1)

# Memory profiles.
add_library(memory_program OBJECT memory_program.cc)
target_compile_options(memory_program PRIVATE
  -fsized-deallocation -O2 -fomit-frame-pointer -fno-optimize-sibling-calls)
target_link_libraries(memory_program PUBLIC sonde::sonde)
sonde_workload(memory SOURCES $<TARGET_OBJECTS:memory_program>)
sonde_workload(memory_without_hooks SOURCES $<TARGET_OBJECTS:memory_program>)
target_link_libraries(workload_memory PRIVATE sonde::heap)
target_link_libraries(workload_memory_without_hooks PRIVATE sonde::sonde)
set_target_properties(workload_memory workload_memory_without_hooks PROPERTIES LINKER_LANGUAGE CXX)
if(SONDE_SANITIZE)
  target_link_options(workload_memory_without_hooks PRIVATE -fsanitize=${SONDE_SANITIZE})
  target_link_options(workload_memory PRIVATE -fsanitize=${SONDE_SANITIZE})
endif()
sonde_test(memory_test
  SOURCES memory_test.cc
  PRIVATE sonde_recorded sonde_sdk
  NEEDS sonde workload_memory workload_memory_without_hooks)

# Packaging.
# One of these builds the whole SDK afresh.
sonde_test(packaging_test
  SOURCES packaging_test.cc
  PRIVATE sonde_recorded sonde_test_fleet
  NEEDS sonde_programs workload_confined workload_deep workload_split_static
  TIMEOUT 2400)
