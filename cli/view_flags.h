// The VIEW flags, and -o with --format. For the main thread.
#pragma once

#include <optional>
#include <string>

#include "base/command_line.h"
#include "profile/view.h"

namespace sonde {

// One flag for each field of `view`. View::Parse checks them.
void AddViewFlags(Command& command, ViewText* view);

struct OutputFlags {
  ViewText view;
  std::optional<std::string> path;
  std::optional<std::string> format;
};

// The above, with -o and --format. Returns the option -o.
Option& AddOutputFlags(Command& command, OutputFlags* flags);

}  // namespace sonde
