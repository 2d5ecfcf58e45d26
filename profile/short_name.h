// Fits a function's name into a column. A pure function.
#pragma once

#include <string>

namespace sonde {

// Empties the brackets of a name that has over `width` characters, the innermost first, as in
// Map<...>::find(...), and then cuts out its middle. `name` is valid UTF-8.
std::string ShortName(const std::string& name, size_t width);

}  // namespace sonde
