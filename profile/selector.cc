#include "profile/selector.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/text.h"

namespace sonde {
namespace {

// Selectors arrive over the network, and each regex holds memory.
constexpr size_t kMaxSelectorSize = size_t{64} << 10;
constexpr size_t kMaxTerms = 64;
constexpr int64_t kMaxRegexMemory = int64_t{1} << 20;

bool Consume(std::string_view& rest, std::string_view prefix) {
  if (!rest.starts_with(prefix)) return false;
  rest.remove_prefix(prefix.size());
  return true;
}

// A key or a value: in double quotes, or up to one of `stops`.
Result<std::string> ReadWord(std::string_view& rest, std::string_view stops) {
  rest = Trim(rest);
  if (!Consume(rest, "\"")) {
    const std::string_view word = rest.substr(0, rest.find_first_of(stops));
    rest.remove_prefix(word.size());
    return std::string(Trim(word));
  }
  std::string word;
  while (!Consume(rest, "\"")) {
    if (rest.empty()) return Fail(ErrorKind::kInvalid, "a double quote is not closed");
    // Any other backslash stays, for regexes.
    if (rest.starts_with("\\\"") || rest.starts_with("\\\\")) rest.remove_prefix(1);
    word += rest.front();
    rest.remove_prefix(1);
  }
  rest = Trim(rest);
  return word;
}

Result<std::unique_ptr<RE2>> Compile(const std::string& pattern) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_dot_nl(true);
  options.set_never_capture(true);
  options.set_max_mem(kMaxRegexMemory);
  auto regex = std::make_unique<RE2>(pattern, options);
  if (regex->ok()) return regex;
  return Fail(ErrorKind::kInvalid,
              "{} is not a valid regex ({}); put it in double quotes if it has a comma",
              Quote(pattern), Printable(ClipUtf8(regex->error(), 200)));
}

}  // namespace

struct Selector::Term {
  static Result<Term> Read(std::string_view& rest) {
    Term term;
    SONDE_ASSIGN(term.key, ReadWord(rest, "=!,"));
    if (term.key.empty()) return Fail(ErrorKind::kInvalid, "a key is missing");
    if (rest.starts_with("==")) return Fail(ErrorKind::kInvalid, "write = instead of ==");
    term.negated = rest.starts_with('!');
    const bool is_regex = Consume(rest, "=~") || Consume(rest, "!~");
    if (!is_regex && !Consume(rest, "=") && !Consume(rest, "!=")) {
      return Fail(ErrorKind::kInvalid,
                  "expected =, !=, =~ or !~ after {}; a value with a comma needs double quotes",
                  Quote(term.key));
    }
    SONDE_ASSIGN(term.value, ReadWord(rest, ","));
    if (is_regex) {
      SONDE_ASSIGN(term.regex, Compile(term.value));
    }
    return term;
  }

  bool Matches(const Labels& labels) const {
    const std::string_view actual = LabelValue(labels, key);
    if (!regex) return (actual == value) != negated;
    return RE2::FullMatch({actual.empty() ? "" : actual.data(), actual.size()}, *regex) != negated;
  }

  std::string key;
  std::string value;
  bool negated = false;
  std::unique_ptr<RE2> regex;
};

Result<Selector> Selector::Parse(std::string_view text) {
  std::string_view rest = Trim(text);
  if (rest.empty()) {
    return Fail(ErrorKind::kInvalid, "the selector is empty; write * to match everything");
  }
  const auto invalid = [text](std::string_view why) {
    return Fail(ErrorKind::kInvalid, "invalid selector {}: {}", Quote(text), why);
  };
  if (text.size() > kMaxSelectorSize) {
    return invalid(fmt::format("it is longer than {} bytes", kMaxSelectorSize));
  }
  Selector selector;
  selector.text_ = text;
  if (rest == "*") return selector;
  do {
    if (selector.terms_.size() == kMaxTerms) {
      return invalid(fmt::format("it has more than {} conditions", kMaxTerms));
    }
    Result<Term> term = Term::Read(rest);
    if (!term) return invalid(term.error().message);
    selector.terms_.push_back(std::make_shared<const Term>(*std::move(term)));
  } while (Consume(rest, ","));
  if (!rest.empty()) return invalid("expected a comma before " + Quote(rest));
  return selector;
}

bool Selector::Matches(const Labels& labels) const {
  return std::ranges::all_of(terms_, [&](const auto& term) { return term->Matches(labels); });
}

bool Selector::RulesOut(const Labels& known) const {
  return std::ranges::any_of(
      terms_, [&](const auto& term) { return known.contains(term->key) && !term->Matches(known); });
}

std::vector<std::string> Selector::Keys() const {
  std::vector<std::string> keys;
  keys.reserve(terms_.size());
  for (const auto& term : terms_) keys.push_back(term->key);
  return keys;
}

}  // namespace sonde
