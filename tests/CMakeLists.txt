find_package(Catch2 REQUIRED)
include(Catch)

add_subdirectory(support)

# sonde_test(NAME SOURCES file... [PRIVATE target...] [NEEDS target...] [TIMEOUT seconds] [SERIAL])
# Each TEST_CASE becomes a CTest test. NEEDS lists the programs and workloads that it runs.
function(sonde_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "SERIAL" "TIMEOUT" "SOURCES;PRIVATE;NEEDS")
  if(NOT ARG_TIMEOUT)
    set(ARG_TIMEOUT 600)
  endif()
  add_executable(${name} ${ARG_SOURCES})
  sonde_export_folder(${name} PRIVATE)
  target_link_libraries(${name} PRIVATE sonde_options sonde_test_main ${ARG_PRIVATE})
  target_compile_options(${name} PRIVATE -O0) # Optimizing tests costs more time than it saves.
  if(ARG_NEEDS)
    add_dependencies(${name} ${ARG_NEEDS})
  endif()
  catch_discover_tests(${name} TEST_PREFIX "${name}: "
    PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:" TIMEOUT ${ARG_TIMEOUT} RUN_SERIAL ${ARG_SERIAL}
               ENVIRONMENT DEBUGINFOD_URLS=)
endfunction()

add_subdirectory(workloads)
add_subdirectory(base)
add_subdirectory(net)
add_subdirectory(schema)
add_subdirectory(profile)
add_subdirectory(bpf)
add_subdirectory(agent)
add_subdirectory(controller)
add_subdirectory(cli)
add_subdirectory(recording)
add_subdirectory(e2e)
add_subdirectory(sdk)
add_subdirectory(kernels)
add_subdirectory(bench)
add_subdirectory(fuzz)
