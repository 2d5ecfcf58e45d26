sonde_library(sonde_spool
  SOURCES delivery.cc eviction.cc folder_lock.cc slot.cc spool.cc tables.cc
  PUBLIC sonde_base sonde_schema)
