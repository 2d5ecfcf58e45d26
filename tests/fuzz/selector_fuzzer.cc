// Fuzzes the parsers of selectors and call sites, which arrive in requests.
#include <algorithm>

#include "profile/selector.h"
#include "profile/view.h"
#include "tests/fuzz/target.h"

namespace sonde {
namespace {

// An error repeats its input, and ends up in logs and on terminals.
void CheckError(const Error& error) {
  PROMISE(error.kind == ErrorKind::kInvalid);
  PROMISE(std::ranges::none_of(error.message, [](unsigned char c) { return c < ' '; }));
}

void ReadSelector(std::string_view text) {
  const Result<Selector> selector = Selector::Parse(text);
  if (!selector) return CheckError(selector.error());
  PROMISE(selector->MatchesEverything() == selector->Keys().empty());
  Labels labels;
  for (const std::string& key : selector->Keys()) {
    labels[key] = text.substr(text.size() - std::min(labels.size() * 3, text.size()));
    PROMISE(!(selector->RulesOut(labels) && selector->Matches(labels)));
  }
  // Once every key is known, nothing is left open.
  PROMISE(selector->RulesOut(labels) != selector->Matches(labels));
}

// Any text can be matched exactly, once it is quoted.
void QuoteAndMatch(std::string_view value) {
  std::string text = "key=\"";
  for (const char c : value) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  const Result<Selector> selector = Selector::Parse(text + '"');
  PROMISE(selector && selector->Matches({{"key", std::string(value)}}));
  PROMISE(!selector->Matches({{"key", std::string(value) + "x"}}));
}

void ReadCallSite(std::string_view text) {
  const Result<CallSite> site = ParseCallSite(text);
  if (!site) return CheckError(site.error());
  PROMISE(std::ssize(*site) <= std::ranges::count(text, ';') + 1);
}

}  // namespace
}  // namespace sonde

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text = sonde::AsText({data, size});
  sonde::ReadSelector(text);
  sonde::QuoteAndMatch(text.substr(0, 1024));
  sonde::ReadCallSite(text);
  return 0;
}
