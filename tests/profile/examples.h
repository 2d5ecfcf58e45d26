// Small profiles for tests, written as folded lines.
#pragma once

#include <string>
#include <vector>

#include "profile/top.h"
#include "profile/view.h"

namespace sonde {

struct ExampleStack {
  std::string path;  // Such as "main;run", or empty.
  int64_t cpu = 0;
  Labels labels;
  int64_t samples = 1;
  uint64_t address = 0;  // Of every frame: detail beneath the functions.
};

Profile MakeProfile(const std::vector<ExampleStack>& stacks);

// Uses every field of a profile but `dropped`. golden_v1.sonde holds its cut to 6 nodes.
Profile DetailedProfile();

// Errors throw, which fails the test.
std::string Folded(const Profile& profile, const ViewText& view = {});
Top TopOf(const Profile& profile, const ViewText& view = {});

// Self and total, which are zero for a function that is not listed.
using SelfAndTotal = std::pair<int64_t, int64_t>;
SelfAndTotal WeightOf(const TopTable& table, std::string_view name);

}  // namespace sonde
