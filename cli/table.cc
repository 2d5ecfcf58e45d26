#include "cli/table.h"

#include <algorithm>

#include "base/text.h"

namespace sonde {
namespace {

size_t Characters(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string FormatTable(std::vector<TableRow> rows) {
  std::vector<size_t> widths;
  for (TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = Printable(row[i]);
      widths[i] = std::max(widths[i], Characters(row[i]));
    }
  }
  std::string table;
  for (const TableRow& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line.append(row[i]).append(widths[i] - Characters(row[i]) + 2, ' ');
    }
    table.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return table;
}

}  // namespace sonde
