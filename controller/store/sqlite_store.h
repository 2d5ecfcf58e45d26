// The Store of a single controller, in one SQLite file.
#pragma once

#include <memory>
#include <string>

#include "base/result.h"
#include "controller/store/store.h"

namespace sonde {

struct SqliteStoreOptions {
  // Without it a commit outlives the process but not the machine, which is enough for a simulation.
  bool sync = true;
};

// Creates the file, or migrates it to this release's format. ":memory:" has no file.
Result<std::unique_ptr<Store>> OpenSqliteStore(const std::string& path,
                                               const SqliteStoreOptions& options = {});

}  // namespace sonde
