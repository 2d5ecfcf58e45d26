# The console in Chromium, against the real programs. The tests themselves are in console/tests.
add_test(NAME "console: the pages work in Chromium" COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh)
set_tests_properties("console: the pages work in Chromium" PROPERTIES
  SKIP_RETURN_CODE 77
  TIMEOUT 1800
  ENVIRONMENT "SONDE_BIN=$<TARGET_FILE_DIR:sonde>;DEBUGINFOD_URLS=")
