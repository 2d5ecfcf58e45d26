// Reads an agent's data folder, whether or not the agent runs, and changes nothing in it.
#pragma once

#include <string>

#include "agent/spool/spool.h"
#include "base/result.h"

namespace sonde {

Result<Spool> InspectSpool(const std::string& data);

struct ExportCounts {
  int64_t runs = 0;
  int64_t unended_runs = 0;
  int64_t windows = 0;
};

// Writes a bundle to `path`, or to standard output for "-". A failure leaves a file as it was.
// With `all`, also the windows that a controller has acknowledged.
Result<ExportCounts> ExportSpool(const std::string& data, const std::string& path, bool all);

}  // namespace sonde
