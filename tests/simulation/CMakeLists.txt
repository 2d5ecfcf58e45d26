sonde_test(simulation_test
  SOURCES simulated_controller.cc simulated_device.cc simulated_link.cc simulation_test.cc
  PRIVATE sonde_controller sonde_dispatcher)
