// Lists that come a page at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "controller/api/routes.h"

namespace sonde {

struct Page {
  std::optional<int64_t> cursor;
  int64_t limit = 100;

  // `items` were read with room for one more, which shows whether there is a next page.
  template <typename T>
  std::optional<int64_t> Trim(std::vector<T>& items, int64_t (*position)(const T&)) const {
    if (std::ssize(items) <= limit) return std::nullopt;
    items.pop_back();
    return position(items.back());
  }
};

Result<Page> PageOf(const Call& call);

// The parameters that PageOf reads, and then `more`.
std::vector<Parameter> Paged(const std::vector<Parameter>& more = {});

}  // namespace sonde
