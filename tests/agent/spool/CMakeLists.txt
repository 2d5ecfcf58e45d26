sonde_test(spool_test SOURCES spool_test.cc PRIVATE sonde_spool)
