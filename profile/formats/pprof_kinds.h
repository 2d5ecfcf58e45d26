// pprof has no field for a frame's kind, so the names of mappings and files carry it.
#pragma once

#include <string_view>

namespace sonde::pprof {

// The mapping of kernel frames whose own module would not show what they are.
inline constexpr std::string_view kKernelMapping = "[kernel]";

// The source file of the [other] that a cut leaves, which tells it from a function of that name.
inline constexpr std::string_view kCutFile = "<cut by sonde>";

// Whether `path` names the kernel or one of its modules, as Sonde, perf and others write them.
bool IsKernelMapping(std::string_view path);

// Whether `name` stands in for a function with no symbol in the mapping `path`, like
// libfoo.so+0x1a40 or [libfoo.so] in a file that Sonde wrote.
bool IsStandIn(std::string_view name, std::string_view path);

}  // namespace sonde::pprof
