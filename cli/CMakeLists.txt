# What the subcommands share.
sonde_library(sonde_cli
  SOURCES input.cc output.cc progress.cc recording_flags.cc view_flags.cc
  PUBLIC sonde_command_line sonde_profile sonde_recording_options)

sonde_program(sonde
  SOURCES main.cc convert.cc top.cc
  PRIVATE sonde_cli sonde_console_log)
