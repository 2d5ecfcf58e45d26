sonde_test(spool_test SOURCES spool_test.cc PRIVATE sonde_spool)
sonde_test(uploader_test SOURCES uploader_test.cc PRIVATE sonde_link sonde_profile)
sonde_test(bundle_test SOURCES bundle_test.cc PRIVATE sonde_schema)
