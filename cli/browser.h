// Shows a file in the user's browser. For the main thread.
#pragma once

#include <string>

#include "base/result.h"

namespace sonde {

// Whether there is a desktop, or $BROWSER says how to do without one.
bool HasBrowser();

// Runs the first program of $BROWSER that exists, or else xdg-open. No shell reads `path`.
Status OpenInBrowser(const std::string& path);

}  // namespace sonde
