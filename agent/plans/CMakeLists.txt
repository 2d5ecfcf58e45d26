sonde_library(sonde_plans
  SOURCES look_back.cc look_back_ring.cc plan_clocks.cc planner.cc threshold_watch.cc
          trigger_gate.cc
  PUBLIC sonde_process sonde_scheduler)
