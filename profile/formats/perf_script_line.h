// The lines of `perf script` output, whose columns vary with -F. Pure functions; views point into
// their argument.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sonde {

// COMM [PID/]TID [CPU] TIME: PERIOD EVENT: REST, any of which may be missing.
struct PerfHeader {
  std::string_view comm;
  std::string_view pid;  // A lone id, which is usually the thread's, is here too.
  std::string_view tid;
  std::string_view period;  // Digits.
  std::string_view event;
  std::string_view rest;
  bool timed = false;
  bool numbered = false;  // It has an id, a CPU or a period.
};

// Any line gives a header: at worst, all of it is the name.
PerfHeader ParsePerfHeader(std::string_view line);

// ADDRESS SYMBOL+OFFSET (MODULE)
struct PerfFrame {
  uint64_t address = 0;
  std::string_view symbol;  // Empty when unknown, as is the module.
  std::string_view module;
  bool inlined = false;
};

std::optional<PerfFrame> ParsePerfFrame(std::string_view text);

// The frame in a header's `rest`, as there is without a call graph.
std::optional<PerfFrame> FindPerfFrame(std::string_view rest);

// Whether `line` has a hexadecimal number in a column of 16, as perf prints addresses.
bool HasPaddedAddress(std::string_view line);

// What -F +srcline puts beneath a frame. The file is empty when unknown.
struct PerfSourceLine {
  std::string_view file;
  uint32_t line = 0;
  bool inlined = false;
};

std::optional<PerfSourceLine> ParsePerfSourceLine(std::string_view line);

}  // namespace sonde
