// The built console, embedded in the program. Any thread may call these.
#pragma once

#include <string_view>

namespace sonde {

// The bytes of index.html, console.js, console.css, viewer.js or viewer.css. Empty for any other
// name.
std::string_view ConsoleAsset(std::string_view name);

// Hexadecimal digits that change whenever any asset does.
std::string_view ConsoleDigest();

}  // namespace sonde
