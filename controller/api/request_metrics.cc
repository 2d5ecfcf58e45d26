#include "controller/api/request_metrics.h"

#include <algorithm>

#include "base/text.h"
#include "controller/api/routes.h"
#include "controller/operations/metrics.h"

namespace sonde {
namespace {

// Never the request's own text, of which there is no end.
std::string RouteName(const Exchange& exchange) {
  const auto asked = Split(exchange.path, '/');
  const auto fits = [](std::string_view part, std::string_view segment) {
    return part == segment || part.starts_with('{');
  };
  for (const Route& route : Routes()) {
    if (route.method == exchange.method &&
        std::ranges::equal(Split(route.path, '/'), asked, fits)) {
      return fmt::format("{} {}", route.method, route.path);
    }
  }
  return "other";
}

}  // namespace

void CountRequests(ServerOptions& server, Metrics& metrics) {
  server.answered = [&metrics](const Exchange& exchange) {
    metrics.CountRequest(RouteName(exchange), exchange.status, exchange.taken);
  };
  server.dropped = [&metrics](std::string_view reason) { metrics.CountDrop(reason); };
}

}  // namespace sonde
