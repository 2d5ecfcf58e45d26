#include "profile/name_pattern.h"

#include <re2/re2.h>

#include "base/text.h"

namespace sonde {

std::string MarkedName(std::string_view name, FrameKind kind) {
  return std::string(name) + (kind == FrameKind::kKernel ? "_[k]" : "");
}

Result<NamePattern> NamePattern::Compile(const std::string& text) {
  // Patterns arrive over the network.
  constexpr int64_t kMaxMemory = int64_t{2} << 20;
  NamePattern pattern;
  if (text.empty()) return pattern;
  RE2::Options options(RE2::Quiet);
  options.set_max_mem(kMaxMemory);
  pattern.regex_ = std::make_shared<RE2>(text, options);
  if (pattern.regex_->ok()) return pattern;
  return Fail(ErrorKind::kInvalid,
              "{} is not a valid regex ({}); put a backslash before a literal ( [ * or +",
              Quote(text), Printable(ClipUtf8(pattern.regex_->error(), 200)));
}

std::string_view NamePattern::text() const {
  if (empty()) return {};
  return regex_->pattern();
}

bool NamePattern::Matches(const Function& function) const {
  const FrameKind kind = function.kind;
  if (empty() || kind == FrameKind::kOther || kind == FrameKind::kIncomplete) return false;
  if (RE2::PartialMatch(function.name, *regex_)) return true;
  // Only a pattern that spells out the mark sees it, or `k` would match all of the kernel.
  return kind == FrameKind::kKernel && text().find(R"(\[k\])") != std::string_view::npos &&
         RE2::PartialMatch(MarkedName(function.name, kind), *regex_);
}

}  // namespace sonde
