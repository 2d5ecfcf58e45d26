// What naming an address gives. A plain value.
#pragma once

#include <cstdint>
#include <string>

namespace sonde {

// Text comes from the file, so it may hold any bytes.
struct SourceFrame {
  std::string name;
  std::string file;   // Empty when unknown.
  uint32_t line = 0;  // Zero when unknown.
  bool inlined = false;
  bool is_go = false;
  // Generated code, which Go's own tracebacks leave out unless it is the leaf.
  bool is_go_wrapper = false;
  bool unnamed = false;  // `name` is like libfoo.so+0x1a40.
};

}  // namespace sonde
