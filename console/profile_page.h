// A profile as one HTML file, which holds the viewer and makes no request. A pure function.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "profile/bounds.h"
#include "profile/view.h"

namespace sonde {

inline constexpr size_t kDefaultPageNodes = 100'000;

// `sum` has been filtered by the `where` and `call_site` of `view`. `bounds` is of its windows;
// without them the bounds are wider, as a file does not say which cut hid what.
Result<std::string> ProfilePage(Profile sum, std::optional<NodeBounds> bounds, View view,
                                std::string_view title);

}  // namespace sonde
