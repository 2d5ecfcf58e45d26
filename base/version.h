#pragma once

#include <string_view>

namespace sonde {

// The release of Sonde, such as "1.2.3".
std::string_view Version();

}  // namespace sonde
