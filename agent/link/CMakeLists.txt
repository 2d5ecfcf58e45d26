sonde_library(sonde_link
  SOURCES backoff.cc controller_link.cc identity.cc uploader.cc
  PUBLIC sonde_base sonde_net sonde_schema sonde_spool)
