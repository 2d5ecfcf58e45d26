// How the API describes a token. A pure function.
#pragma once

#include <boost/json/object.hpp>

#include "controller/store/credential_store.h"

namespace sonde {

boost::json::object TokenObject(const TokenRecord& token, WallTime now);

}  // namespace sonde
