sonde_library(sonde_spool SOURCES folder_lock.cc slot.cc spool.cc PUBLIC sonde_base sonde_schema)
