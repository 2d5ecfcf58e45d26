#include "controller/api/paging.h"

#include "base/text.h"

namespace sonde {

constexpr int64_t kMaxPageSize = 1000;

Result<Page> PageOf(const Call& call) {
  Page page;
  if (const auto text = call.Query("limit")) {
    page.limit = ParseInteger<int64_t>(*text).value_or(0);
    if (page.limit < 1 || page.limit > kMaxPageSize) {
      return Fail(ErrorKind::kInvalid, "\"limit\" must be from 1 to {}", kMaxPageSize);
    }
  }
  if (const auto text = call.Query("cursor")) {
    page.cursor = ParseInteger<int64_t>(*text);
    if (!page.cursor) return Fail(ErrorKind::kInvalid, R"("cursor" must be a page's "next")");
  }
  return page;
}

std::vector<Parameter> Paged(const std::vector<Parameter>& more) {
  return With({{"limit", "integer", "From 1 to 1000; 100 by default"},
               {"cursor", "string", "The `next` of the page before"}},
              more);
}

}  // namespace sonde
