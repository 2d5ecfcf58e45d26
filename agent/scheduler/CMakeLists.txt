sonde_library(sonde_scheduler
  SOURCES policy.cc scheduler.cc waiting_runs.cc window_encoding.cc
  PUBLIC sonde_base sonde_link sonde_profile sonde_recording_options sonde_schema sonde_spool)
