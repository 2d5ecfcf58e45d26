// Finds the inlined calls, files and lines at addresses. For one thread at a time.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "agent/symbols/libdw.h"
#include "agent/symbols/source_frame.h"

namespace sonde {

// Gets an index into the addresses and its frames, innermost first. The last may lack a name.
using DwarfFramesSink = std::function<void(size_t, const std::vector<SourceFrame>&)>;

// Of the units that hold none of `sorted_addresses`, only the first entry is read. An error tells
// of damage; the intact units have still been reported.
Status FindDwarfFrames(const DwarfFile& file, std::span<const ElfAddress> sorted_addresses,
                       const DwarfFramesSink& found);

}  // namespace sonde
