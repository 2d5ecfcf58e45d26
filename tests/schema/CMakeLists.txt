sonde_test(link_message_test SOURCES link_message_test.cc PRIVATE sonde_schema)
sonde_test(compression_test SOURCES compression_test.cc PRIVATE sonde_schema)
sonde_test(plan_rules_test SOURCES plan_rules_test.cc PRIVATE sonde_schema)
