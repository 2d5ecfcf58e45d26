// Counts what the server does, by route.
#pragma once

namespace sonde {

class Metrics;
struct ServerOptions;

// `metrics` must outlive the server.
void CountRequests(ServerOptions& server, Metrics& metrics);

}  // namespace sonde
