// The Store of a single controller, in one SQLite file.
#pragma once

#include <memory>
#include <string>

#include "controller/store/store.h"

namespace sonde {

// Creates the file, or migrates it to this release's format.
Result<std::unique_ptr<Store>> OpenSqliteStore(const std::string& path);

}  // namespace sonde
