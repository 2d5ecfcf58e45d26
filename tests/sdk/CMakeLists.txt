# The public calls, and the life of the SDK in its host.

# The SDK in a fleet.

# The signal sampler.

# Thread labels.

# Memory profiles.

# Packaging.
