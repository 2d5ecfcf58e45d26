# The SDK's code, which unit tests link too.
sonde_library(sonde_sdk
  SOURCES errors.cc
  PUBLIC sonde_recorder
  PRIVATE sonde_agent sonde_samplers)
target_include_directories(sonde_sdk PUBLIC include)

# The public calls, and the life of the SDK in its host.
target_sources(sonde_sdk PRIVATE
  embedded_agent.cc fork_gate.cc last_thread.cc lifecycle.cc output_path.cc own_recording.cc preload.cc
  settings.cc)
target_link_libraries(sonde_sdk PRIVATE sonde_openssl sonde_profile)

# The signal sampler.
target_sources(sonde_sdk PRIVATE capture_ring.cc own_mappings.cc own_process.cc own_stack.cc
  samplers.cc signal_sampler.cc timer_signal.cc)

# Thread labels.
target_sources(sonde_sdk PRIVATE label_keys.cc thread_labels.cc)
target_link_libraries(sonde_sdk PRIVATE sonde_bpf)

# Memory profiles.
target_sources(sonde_sdk PRIVATE heap_tap.cc live_samples.cc memory_sampler.cc)

# libsonde_heap.so. It brings in libsonde.so, and libstdc++ so that there is a `new` to forward to.
# It runs before a sanitizer is ready, so it goes without sonde_options.
add_library(sonde_heap SHARED heap_hooks.cc)
add_library(sonde::heap ALIAS sonde_heap)
sonde_export_folder(sonde_heap PRIVATE)
target_link_libraries(sonde_heap PUBLIC sonde_shared)
target_compile_options(sonde_heap PRIVATE
  -Wall -Wextra -Werror -Wno-missing-field-initializers -O2 -fno-builtin -fsized-deallocation)
target_link_options(sonde_heap PRIVATE LINKER:--no-as-needed LINKER:-z,now LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/heap_exports.map)
set_target_properties(sonde_heap PROPERTIES
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/heap_exports.map INSTALL_RPATH $ORIGIN
  EXPORT_NAME heap VERSION ${PROJECT_VERSION} SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_dependencies(sonde_programs sonde_heap)
install(TARGETS sonde_heap EXPORT sonde)

# libsonde.so. It is never unloaded, as signal handlers and thread destructors point into it.
add_library(sonde_shared SHARED $<TARGET_OBJECTS:sonde_sdk>)
add_library(sonde::sonde ALIAS sonde_shared)
target_link_libraries(sonde_shared PRIVATE sonde_options sonde_sdk)
target_include_directories(sonde_shared INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_options(sonde_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete LINKER:-z,defs)
set_target_properties(sonde_shared PROPERTIES
  SONDE_EMBEDDED ON LINKER_LANGUAGE CXX LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  OUTPUT_NAME sonde EXPORT_NAME sonde VERSION ${PROJECT_VERSION} SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_dependencies(sonde_programs sonde_shared)
install(TARGETS sonde_shared EXPORT sonde)

target_sources(sonde_shared PRIVATE wrapped_calls.cc)
foreach(call __cxa_atexit __cxa_guard_abort __cxa_guard_acquire __cxa_guard_release close
             epoll_create1 epoll_wait eventfd fdatasync fsync open open64 openat openat64 socket
             syscall timerfd_create
             closedir epoll_ctl eventfd_read eventfd_write flock ftruncate ftruncate64 ioctl opendir
             pread pread64 pwrite64 read recv recvmsg send sendmsg shutdown timerfd_settime write)
  target_link_options(sonde_shared PRIVATE LINKER:--wrap=${call})
endforeach()

# Constructors run in link order, and everything of ours comes before sonde_base.
add_library(sonde_loader_hooks STATIC loader_hooks.cc)
sonde_export_folder(sonde_loader_hooks PRIVATE)
target_link_libraries(sonde_loader_hooks PRIVATE sonde_options)
target_link_libraries(sonde_base INTERFACE
  $<$<BOOL:$<TARGET_PROPERTY:SONDE_EMBEDDED>>:sonde_loader_hooks>)
target_link_options(sonde_shared PRIVATE LINKER:--undefined=SondeLoaded)
