# Programs whose true profile is known. Tests find them with Workload("NAME").

# sonde_workload(NAME SOURCES file... [FLAGS flag...] [LINK flag...]) is the target workload_NAME.
function(sonde_workload name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;FLAGS;LINK")
  add_executable(workload_${name} ${ARG_SOURCES})
  target_compile_options(workload_${name} PRIVATE -O2 -fomit-frame-pointer ${ARG_FLAGS})
  target_link_options(workload_${name} PRIVATE ${ARG_LINK})
  target_include_directories(workload_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/workloads)
  set_target_properties(workload_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)
endfunction()

sonde_workload(split SOURCES split.c)
sonde_workload(deep SOURCES deep.c)
sonde_workload(deep_frame_pointers SOURCES deep.c FLAGS -fno-omit-frame-pointer)
sonde_workload(clock_calls SOURCES clock_calls.c FLAGS -fno-builtin)
sonde_workload(deep_without_tables SOURCES deep.c
  FLAGS -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables)
sonde_workload(shapes SOURCES shapes.c)
sonde_workload(lifecycle SOURCES lifecycle.c FLAGS -D_GNU_SOURCE)
sonde_workload(many_rows SOURCES many_rows.c)
sonde_workload(split_static SOURCES split.c LINK -static)

add_library(workload_relay MODULE relay.c)
target_compile_options(workload_relay PRIVATE -O2 -fomit-frame-pointer)
set_target_properties(workload_relay PROPERTIES
  PREFIX "" OUTPUT_NAME relay LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)
sonde_workload(confined SOURCES confined.c)
