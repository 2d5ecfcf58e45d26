#include "profile/formats/pprof_pruning.h"

#include <re2/re2.h>

namespace sonde::pprof {
namespace {

// Matching takes time in proportion to the compiled size. Those in use have a few thousand steps.
constexpr size_t kMaxPatternSize = 16384;
constexpr int64_t kMaxRegexMemory = 1 << 20;
constexpr size_t kMaxSteps = size_t{1} << 31;

std::unique_ptr<RE2> Compile(std::string_view pattern) {
  if (pattern.size() > kMaxPatternSize) return nullptr;
  RE2::Options options(RE2::Quiet);
  options.set_never_capture(true);
  options.set_max_mem(kMaxRegexMemory);
  auto regex = std::make_unique<RE2>(std::string(pattern), options);
  return regex->ok() ? std::move(regex) : nullptr;
}

// pprof matches a name without its parameters, and without the dot that PowerPC puts first.
std::string_view BareName(std::string_view name) {
  if (name.starts_with('.')) name.remove_prefix(1);
  size_t open = name.find('(');
  for (; open != std::string_view::npos; open = name.find('(', open + 1)) {
    const std::string_view rest = name.substr(open);
    const bool is_call_operator =
        name.substr(0, open).ends_with("operator") && rest.starts_with("()");
    if (!is_call_operator && !rest.starts_with("(anonymous namespace)")) break;
  }
  return name.substr(0, open);
}

}  // namespace

Pruning::Pruning(std::string_view drop, std::string_view keep) {
  if (drop.empty()) return;
  drop_ = Compile(drop);
  if (!keep.empty()) keep_ = Compile(keep);
  valid_ = drop_ && (keep.empty() || keep_);
}

Pruning::~Pruning() = default;

void Pruning::Expect(std::string_view function) {
  if (!drop_ || !valid_) return;
  steps_ += BareName(function).size() * (drop_->ProgramSize() + (keep_ ? keep_->ProgramSize() : 0));
  valid_ = steps_ <= kMaxSteps;
}

bool Pruning::Drops(std::string_view function) const {
  if (!drop_ || !valid_) return false;
  const std::string_view bare = BareName(function);
  const re2::StringPiece name(bare.data(), bare.size());
  return RE2::FullMatch(name, *drop_) && !(keep_ && RE2::FullMatch(name, *keep_));
}

}  // namespace sonde::pprof
