# The public calls, and the life of the SDK in its host.

# The SDK in a fleet.
sonde_test(embedded_agent_test SOURCES embedded_agent_test.cc PRIVATE sonde_process sonde_scheduler)

# The signal sampler.

# Thread labels.

# Memory profiles.

# Packaging.
