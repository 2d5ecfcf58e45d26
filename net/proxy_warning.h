// For those who can show people that a proxy in the environment is not used.
#pragma once

#include <string>
#include <string_view>

#include "net/url.h"

namespace sonde {

// Why ChooseProxy, given the same, passes over an HTTPS_PROXY that it cannot use. Else empty.
std::string ProxyWarning(const Url& server, std::string_view option);

}  // namespace sonde
