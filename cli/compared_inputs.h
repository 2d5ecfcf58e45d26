// BASE and NEW, as `diff` and `check` take them. For the main thread.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "cli/named_profile.h"

namespace sonde {

struct ComparedFlags {
  std::array<std::string, 2> names;
  std::optional<std::string> folded_unit;
  ViewText view;
  ApiFlags api;
};

// With the flags of a view and of the controller.
void AddComparedFlags(Command& command, ComparedFlags* flags);

struct ComparedInputs {
  Profile base;
  Profile next;
  bool complete = true;
};

Result<ComparedInputs> ReadCompared(const ComparedFlags& flags, const View& view);

}  // namespace sonde
