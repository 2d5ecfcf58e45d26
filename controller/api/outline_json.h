// A session's labels and its timeline as the API gives them. Pure functions.
#pragma once

#include <string>

#include "controller/query/outline.h"

namespace sonde {

// Each is one object and a line break; docs/results.md describes them.
std::string OutlineJson(const SessionLabels& labels);
std::string OutlineJson(const Timeline& timeline);

}  // namespace sonde
