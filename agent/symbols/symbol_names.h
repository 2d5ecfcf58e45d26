// Turns linkers' names into the ones that people read. Any thread may call these.
#pragma once

#include <string>
#include <string_view>

namespace sonde {

// Demangled and qualified, without parameter lists, return types, ABI tags or Rust's hashes. A copy
// that the optimizer made (f.constprop.0) is named as its original, but f.cold stays apart. A name
// that is damaged, or too costly to demangle, stays mangled.
std::string ReadableName(std::string_view symbol);

// Orders the names of one function, the best first: malloc before __libc_malloc.
bool IsBetterAlias(std::string_view name, std::string_view other);

}  // namespace sonde
