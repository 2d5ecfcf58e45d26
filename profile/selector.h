// A condition on labels: key=value,key!=value,key=~regex. Immutable, so threads may share it.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "profile/labels.h"

namespace sonde {

class Selector {
 public:
  // Matches everything, like `*`.
  Selector() = default;

  // Errors are ErrorKind::kInvalid, also for an empty text.
  static Result<Selector> Parse(std::string_view text);

  bool Matches(const Labels& labels) const;
  bool MatchesEverything() const { return terms_.empty(); }

  // Whether nothing can match that has the labels in `known`, whatever others it has.
  bool RulesOut(const Labels& known) const;

  // The keys that it looks at.
  std::vector<std::string> Keys() const;

  // As it was written.
  const std::string& text() const { return text_; }

 private:
  struct Term;

  std::string text_ = "*";
  std::vector<std::shared_ptr<const Term>> terms_;
};

}  // namespace sonde
