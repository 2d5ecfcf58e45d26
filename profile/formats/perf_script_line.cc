#include "profile/formats/perf_script_line.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"

namespace sonde {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kMaxHeaderWords = 24;

// perf aligns numbers to the right of columns this wide, which tells them apart.
constexpr size_t kIdWidth = 5;
constexpr size_t kPeriodWidth = 10;
constexpr size_t kAddressWidth = 16;

struct Word {
  std::string_view text;
  size_t end = 0;
  size_t width = 0;  // With the spaces in front, less the one that ends the column before.
};

// The text is empty at the end of the line.
Word WordAfter(std::string_view line, size_t from) {
  const auto is_space = [](char byte) { return byte == ' ' || byte == '\t'; };
  size_t start = from;
  while (start < line.size() && is_space(line[start])) ++start;
  size_t end = start;
  while (end < line.size() && !is_space(line[end])) ++end;
  return {line.substr(start, end - start), end, end - from - (from > 0 && end > from ? 1 : 0)};
}

bool IsDigits(std::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](char byte) { return byte >= '0' && byte <= '9'; });
}

bool IsId(std::string_view text) { return IsDigits(text) || text == "-1"; }

bool IsIdPair(std::string_view text) {
  const size_t slash = text.find('/');
  return slash != kNowhere && IsId(text.substr(0, slash)) && IsId(text.substr(slash + 1));
}

bool IsCpu(std::string_view text) {
  return text.starts_with('[') && text.ends_with(']') && IsId(text.substr(1, text.size() - 2));
}

bool IsTime(std::string_view text) {
  const size_t point = text.find('.');
  return text.ends_with(':') && point != kNowhere && IsDigits(text.substr(0, point)) &&
         IsDigits(text.substr(point + 1, text.size() - point - 2));
}

bool IsEvent(std::string_view text) { return text.size() > 1 && text.ends_with(':'); }

bool IsPaddedAddress(const Word& word) {
  return word.width >= kAddressWidth && ParseInteger<uint64_t>(word.text, 16);
}

bool IsColumn(std::string_view text) { return IsId(text) || IsIdPair(text) || IsCpu(text); }

bool CutSuffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

// Reads the name and the ids from the right, since a name may hold anything. `padded` says that
// the line still has perf's alignment.
void ReadTask(std::string_view line, std::span<const Word> words, bool padded, PerfHeader& header) {
  const auto last = [&words] { return words.empty() ? std::string_view() : words.back().text; };
  const auto drop = [&words] { words = words.first(words.size() - 1); };
  const bool has_mode = words.size() > 2 && last().find_first_not_of("KUHGgMESp") == kNowhere;
  if (has_mode && IsColumn(words[words.size() - 2].text)) drop();  // Of -F +misc.
  if (IsCpu(last())) {
    header.numbered = true;
    drop();
  }
  if (IsIdPair(last()) &&
      (words.size() > 1 || last().size() >= kIdWidth || line.starts_with(' '))) {
    header.pid = last().substr(0, last().find('/'));
    header.tid = last().substr(header.pid.size() + 1);
    drop();
  } else if (IsId(last())) {
    const bool ends_name = padded && words.back().width <= 2 && words.size() > 1 &&
                           !IsId(words[words.size() - 2].text);
    if (!ends_name) {
      header.pid = last();
      drop();
    }
  }
  header.numbered |= !header.pid.empty() || !header.period.empty();
  if (!words.empty()) header.comm = Trim(line.substr(0, words.back().end));
}

void ReadTimed(std::string_view line, std::span<const Word> task, const Word& time,
               PerfHeader& header) {
  header.timed = true;
  size_t end = time.end;
  Word next = WordAfter(line, end);
  const bool padded = next.width == kPeriodWidth && IsDigits(next.text);
  if (IsDigits(next.text) &&
      (next.width < kAddressWidth || IsEvent(WordAfter(line, next.end).text))) {
    header.period = next.text;
    end = next.end;
    next = WordAfter(line, end);
  }
  if (IsEvent(next.text) && !next.text.starts_with("PERF_RECORD_")) {
    header.event = next.text.substr(0, next.text.size() - 1);
    end = next.end;
  }
  header.rest = line.substr(end);
  ReadTask(line, task, padded, header);
}

void ReadUntimed(std::string_view line, std::span<const Word> words, PerfHeader& header) {
  // A name may have a word that ends in a colon too, but not after a number.
  size_t count = 0;
  for (; count < words.size(); ++count) {
    const Word& word = words[count];
    const bool after_column = count > 0 && IsColumn(words[count - 1].text);
    const bool is_last = count + 1 == words.size() || IsPaddedAddress(words[count + 1]);
    if (IsEvent(word.text) && (after_column || is_last) && !word.text.starts_with("PERF_RECORD_")) {
      header.event = word.text.substr(0, word.text.size() - 1);
      header.rest = line.substr(word.end);
      break;
    }
    // A name is aligned to 16 as well, and "cc" is hexadecimal.
    const bool is_address = IsPaddedAddress(word) && (count > 0 || word.width > kAddressWidth ||
                                                      word.text.size() > kIdWidth);
    if (is_address || word.text.starts_with("PERF_RECORD_")) {
      header.rest = line.substr(count > 0 ? words[count - 1].end : 0);
      break;
    }
  }
  bool padded = false;
  if (count > 0 && IsDigits(words[count - 1].text)) {
    const size_t width = words[count - 1].width;
    const std::string_view before = count > 1 ? words[count - 2].text : "";
    const bool aligned_as_id = width == kIdWidth || width == kIdWidth + 2;
    padded = width >= kPeriodWidth;
    if (padded || IsCpu(before) || IsIdPair(before) ||
        (IsId(before) && (!aligned_as_id || words[count - 2].width >= kIdWidth))) {
      header.period = words[--count].text;
    }
  }
  ReadTask(line, words.first(count), padded, header);
}

// Where " (MODULE)" starts. Both a symbol and a path may have spaces and parentheses.
size_t FindModule(std::string_view text) {
  if (!text.ends_with(')')) return kNowhere;
  if (const size_t path = text.find(" (/"); path != kNowhere) return path;
  size_t depth = 0;
  for (size_t at = text.size() - 1; at > 0; --at) {
    if (text[at] == ')') ++depth;
    if (text[at] == '(' && --depth == 0) return text[at - 1] == ' ' ? at - 1 : kNowhere;
  }
  return kNowhere;
}

std::string_view WithoutOffset(std::string_view text) {
  const size_t plus = text.rfind("+0x");
  return plus != kNowhere && ParseInteger<uint64_t>(text.substr(plus + 3), 16)
             ? text.substr(0, plus)
             : text;
}

}  // namespace

PerfHeader ParsePerfHeader(std::string_view line) {
  PerfHeader header;
  std::array<Word, kMaxHeaderWords> words;
  size_t count = 0;
  for (Word word = WordAfter(line, 0); !word.text.empty() && count < words.size();
       word = WordAfter(line, word.end)) {
    if (IsTime(word.text)) {
      ReadTimed(line, std::span(words).first(count), word, header);
      return header;
    }
    words[count++] = word;
  }
  ReadUntimed(line, std::span(words).first(count), header);
  return header;
}

std::optional<PerfFrame> ParsePerfFrame(std::string_view text) {
  const Word first = WordAfter(text, 0);
  const std::optional<uint64_t> address = ParseInteger<uint64_t>(first.text, 16);
  if (!address) return std::nullopt;
  PerfFrame frame = {.address = *address};
  text = text.substr(first.end);
  text = text.substr(0, text.find_last_not_of(" \t") + 1);
  frame.inlined = CutSuffix(text, " (inlined)");
  if (const size_t start = FindModule(text); start != kNowhere) {
    frame.module = WithoutOffset(text.substr(start + 2, text.size() - start - 3));
    CutSuffix(frame.module, " (deleted)");
    text = text.substr(0, start);
  }
  frame.symbol = WithoutOffset(Trim(text));
  if (frame.symbol == "[unknown]") frame.symbol = {};
  if (frame.module == "[unknown]") frame.module = {};
  return frame;
}

std::optional<PerfFrame> FindPerfFrame(std::string_view rest) {
  // A payload or a data address may come first.
  size_t start = kNowhere;
  size_t from = 0;
  for (Word word = WordAfter(rest, 0); !word.text.empty(); word = WordAfter(rest, from)) {
    if (IsPaddedAddress(word)) start = from;
    from = word.end;
  }
  if (start != kNowhere) return ParsePerfFrame(rest.substr(start));
  const std::optional<PerfFrame> unaligned = ParsePerfFrame(rest);
  const bool has_module =
      unaligned && (unaligned->module.starts_with('/') || unaligned->module.starts_with('['));
  return has_module ? unaligned : std::nullopt;
}

bool HasPaddedAddress(std::string_view line) {
  for (Word word = WordAfter(line, 0); !word.text.empty(); word = WordAfter(line, word.end)) {
    if (IsPaddedAddress(word) && word.width <= kAddressWidth + 1) return true;
  }
  return false;
}

std::optional<PerfSourceLine> ParsePerfSourceLine(std::string_view line) {
  if (!line.starts_with(' ') && !line.starts_with('\t')) return std::nullopt;
  std::string_view text = Trim(line);
  PerfSourceLine source = {.inlined = CutSuffix(text, " (inlined)")};
  const size_t bracket = text.rfind('[');
  if (text.ends_with(']') && bracket != kNowhere &&
      ParseInteger<uint64_t>(text.substr(bracket + 1, text.size() - bracket - 2), 16)) {
    return source;
  }
  const size_t colon = text.rfind(':');
  if (colon == kNowhere) return std::nullopt;
  const std::optional<uint32_t> number = ParseInteger<uint32_t>(text.substr(colon + 1));
  if (!number && text.substr(colon) != ":?") return std::nullopt;
  source.line = number.value_or(0);
  if (!text.starts_with("??")) source.file = text.substr(0, colon);
  return source;
}

}  // namespace sonde
