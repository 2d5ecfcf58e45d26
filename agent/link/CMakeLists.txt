sonde_library(sonde_link
  SOURCES backoff.cc controller_link.cc identity.cc uploader.cc
  PUBLIC sonde_base sonde_net sonde_schema sonde_spool)
target_sources(sonde_link PRIVATE daily_budget.cc refiner.cc)
target_link_libraries(sonde_link PRIVATE sonde_profile)
