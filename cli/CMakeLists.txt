# What the subcommands share.
sonde_library(sonde_cli
  SOURCES input.cc output.cc progress.cc recording_flags.cc view_flags.cc
  PUBLIC sonde_command_line sonde_profile sonde_recording_options)

sonde_program(sonde
  SOURCES main.cc convert.cc top.cc
  PRIVATE sonde_cli sonde_console_log)

# The subcommands that talk to a controller. Only json.cc uses Boost.JSON.
find_package(Boost 1.81 REQUIRED COMPONENTS json)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
list(REMOVE_ITEM sources input.cc output.cc progress.cc recording_flags.cc view_flags.cc)
target_sources(sonde PRIVATE ${sources})
target_link_libraries(sonde PRIVATE sonde_agent sonde_net Boost::json)

# The subcommands that sample this host.
target_sources(sonde PRIVATE doctor.cc held_command.cc local_recording.cc preloaded_recording.cc
  record.cc)
target_link_libraries(sonde PRIVATE sonde_samplers)
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(preloaded_recording.cc PROPERTIES
  COMPILE_DEFINITIONS SONDE_LIBRARIES_FROM_PROGRAMS="${libraries}")
