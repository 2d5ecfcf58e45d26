// Rows of text in aligned columns.
#pragma once

#include <string>
#include <vector>

namespace sonde {

using TableRow = std::vector<std::string>;

// Cells may hold any bytes; the result is safe for a terminal.
std::string FormatTable(std::vector<TableRow> rows);

}  // namespace sonde
