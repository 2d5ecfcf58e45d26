sonde_library(sonde_cfi
  SOURCES eh_frame_record.cc eh_frame_table.cc expression.cc fde_index.cc rows.cc
  PUBLIC sonde_elf)
