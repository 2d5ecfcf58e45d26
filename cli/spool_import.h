// Sends a bundle to a controller.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "base/result.h"
#include "cli/api_client.h"

namespace sonde {

struct ImportOutcome {
  std::string agent;
  int64_t added = 0;  // Windows, as are the next two.
  int64_t known = 0;
  int64_t rejected = 0;
  std::set<std::string> sessions;
  std::map<std::string, std::string> refusals;  // The first for each session.
};

// Sends nothing unless the whole file is sound. After any failure it is safe to try again.
Result<ImportOutcome> ImportBundle(const ApiClient& api, const std::string& path);

}  // namespace sonde
