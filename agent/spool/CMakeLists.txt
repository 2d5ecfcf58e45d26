sonde_library(sonde_spool
  SOURCES delivery.cc eviction.cc export_mark.cc folder_lock.cc slot.cc spool.cc tables.cc
  PUBLIC sonde_base sonde_schema)
