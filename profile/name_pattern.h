// A regex that picks functions by any part of their names. Immutable, so threads may share it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"
#include "profile/profile.h"

namespace re2 {
class RE2;
}

namespace sonde {

// As in tables and folded text: a kernel function ends in _[k].
std::string MarkedName(std::string_view name, FrameKind kind);

class NamePattern {
 public:
  // Empty text gives an empty pattern, which matches nothing. Errors are ErrorKind::kInvalid.
  static Result<NamePattern> Compile(const std::string& text);

  bool empty() const { return regex_ == nullptr; }
  std::string_view text() const;

  // The mark of a kernel function counts if the pattern has `\[k\]`. Markers never match.
  bool Matches(const Function& function) const;

 private:
  std::shared_ptr<const re2::RE2> regex_;
};

}  // namespace sonde
