// Names the functions that DWARF describes as their symbols would. For one thread at a time.
#pragma once

#include <string>
#include <unordered_map>

#include "agent/symbols/libdw.h"

namespace sonde {

class DwarfNames {
 public:
  // `function` is a subprogram or an inlined one. Empty if it has no name.
  std::string Of(Dwarf_Die function) { return Of(function, 0); }

 private:
  std::string Of(Dwarf_Die function, int depth);
  std::string ScopeOf(Dwarf_Die declaration, int depth);

  std::unordered_map<const void*, std::string> by_declaration_;
};

}  // namespace sonde
