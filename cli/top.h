// The table of sonde top, for the commands that print one. For the main thread.
#pragma once

#include "base/command_line.h"
#include "profile/top.h"

namespace sonde {

struct TableFlags {
  bool json = false;
  int64_t rows = 30;
  std::optional<std::string> sort;
  std::optional<std::string> function;
  bool full_names = false;

  // Errors are wrong usage.
  Result<TopOptions> Options() const { return TopOptions::Parse(sort, function); }
};

void AddTableFlags(Command& command, TableFlags* flags);

// Prints the table, and then the quality summary.
Status PrintTop(const Profile& profile, const View& view, const TableFlags& flags);

}  // namespace sonde
