sonde_test(cfi_test
  SOURCES eh_frame_table_test.cc expression_test.cc rows_test.cc
  PRIVATE sonde_cfi)

pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)
sonde_test(libdw_test
  SOURCES libdw_frames.cc libdw_test.cc
  PRIVATE sonde_unwind PkgConfig::LIBDW ${CMAKE_DL_LIBS})
