file(GLOB sources CONFIGURE_DEPENDS *.cc)
sonde_test(controller_test SOURCES ${sources} PRIVATE sonde_controller)
