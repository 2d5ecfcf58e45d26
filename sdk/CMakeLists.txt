# The SDK's code, which unit tests link too.
sonde_library(sonde_sdk
  SOURCES empty.cc
  PUBLIC sonde_recorder
  PRIVATE sonde_agent sonde_samplers)
target_include_directories(sonde_sdk PUBLIC include)

# The public calls, and the life of the SDK in its host.

# The signal sampler.
target_sources(sonde_sdk PRIVATE capture_ring.cc own_mappings.cc own_process.cc own_stack.cc
  samplers.cc signal_sampler.cc timer_signal.cc)

# Thread labels.
target_sources(sonde_sdk PRIVATE label_keys.cc thread_labels.cc)
target_link_libraries(sonde_sdk PRIVATE sonde_bpf)

# Memory profiles.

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
add_dependencies(programs sonde_shared)
install(TARGETS sonde_shared EXPORT sonde)
