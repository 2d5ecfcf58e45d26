#include "profile/formats/text_lines.h"

#include <iconv.h>

#include <algorithm>
#include <memory>

#include "base/text.h"

namespace sonde {
namespace {

using namespace std::string_view_literals;

constexpr size_t kNamedSkips = 5;
constexpr uint64_t kMaxSkipped = 10'000;
constexpr size_t kLongestBreak = 3;
constexpr std::string_view kFormats =
    "Sonde reads .sonde files, pprof, folded text and perf script output";

// Null for UTF-8. Without a mark, UTF-16 shows by the zero half of its first characters.
const char* WideEncoding(std::string_view head) {
  if (head.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (head.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (head.starts_with("\xff\xfe")) return "UTF-16LE";
  if (head.starts_with("\xfe\xff")) return "UTF-16BE";
  if (head.size() < 4) return nullptr;
  if (head[0] != 0 && head[1] == 0 && head[2] != 0 && head[3] == 0) return "UTF-16LE";
  if (head[0] == 0 && head[1] != 0 && head[2] == 0 && head[3] != 0) return "UTF-16BE";
  return nullptr;
}

size_t LineSize(std::string_view text) {
  return std::ranges::find_if(text, [](char byte) { return byte == '\n' || byte == '\r'; }) -
         text.begin();
}

// CRLF that was converted once more is still one break.
size_t BreakSize(std::string_view text) {
  if (text.starts_with("\r\r\n")) return kLongestBreak;
  return text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1);
}

// Files that were joined have a mark in the middle too.
std::string_view WithoutMark(std::string_view line) {
  while (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  return line;
}

}  // namespace

Result<ByteSource::Pull> AsUtf8(ByteSource& source) {
  constexpr size_t kLongestCharacter = 4;
  SONDE_ASSIGN(const std::string_view head, source.Peek(kLongestCharacter));
  const char* encoding = WideEncoding(head);
  if (encoding == nullptr) {
    return ByteSource::Pull([&source](std::span<char> room) { return source.Read(room); });
  }
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    return Fail(ErrorKind::kInvalid, "this system cannot convert {}; save it as UTF-8", encoding);
  }
  const std::shared_ptr<void> converter(opened, iconv_close);
  return ByteSource::Pull([&source, converter, encoding](std::span<char> room) -> Result<size_t> {
    SONDE_ASSIGN(const std::string_view ready, source.Peek(kLongestCharacter));
    if (ready.empty()) return size_t{0};
    char* in = const_cast<char*>(ready.data());
    char* out = room.data();
    size_t in_left = ready.size();
    size_t out_left = room.size();
    // What stops it part of the way stops the next call at the start.
    iconv(converter.get(), &in, &in_left, &out, &out_left);
    source.Skip(ready.size() - in_left);
    if (out_left < room.size()) return room.size() - out_left;
    return Fail(ErrorKind::kInvalid, "its {} is cut short or damaged at byte {}; save it again",
                encoding, source.offset());
  });
}

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, LineSize(text));
  text.remove_prefix(line.size());
  text.remove_prefix(BreakSize(text));
  return WithoutMark(line);
}

Result<std::optional<std::string_view>> TextLines::Next() {
  SONDE_ASSIGN(std::string_view ready, source_.Peek());
  if (ready.empty()) return std::nullopt;
  ++number_;
  long_line_.clear();
  std::string_view line;
  while (true) {
    line = ready.substr(0, LineSize(ready));
    if (line.find('\0') != std::string_view::npos) {
      return Fail(ErrorKind::kInvalid, "line {} has a zero byte, so it is damaged or not text; {}",
                  number_, kFormats);
    }
    if (long_line_.size() + line.size() > kMaxLineSize) {
      return At(
          Fail(ErrorKind::kLimit, "it is longer than the limit of {} MiB", kMaxLineSize >> 20));
    }
    source_.Skip(line.size());
    ready.remove_prefix(line.size());
    if (long_line_.empty() && ready.size() >= kLongestBreak) break;
    long_line_ += line;
    line = long_line_;
    SONDE_ASSIGN(ready, source_.Peek(kLongestBreak));
    if (LineSize(ready.substr(0, 1)) == 0) break;
  }
  source_.Skip(BreakSize(ready));
  return WithoutMark(line);
}

Error TextLines::At(const Error& error) const {
  return error.Within(fmt::format("line {}", number_));
}

Status TextLines::Skip(std::string_view line, std::string_view cause) {
  if (first_skipped_.size() < kNamedSkips) {
    first_skipped_.push_back(fmt::format("line {} {}: {}", number_, cause, Quote(Trim(line))));
  }
  if (++skipped_ > kMaxSkipped) return NotAProfile();
  return {};
}

Status TextLines::Finish(uint64_t used, Quality& quality) const {
  if (used == 0 && skipped_ == 0) {
    return Fail(ErrorKind::kInvalid,
                "it holds no stacks; check that the command that wrote it succeeded");
  }
  if (used == 0 || skipped_ > used + kNamedSkips) return NotAProfile();
  for (const std::string& skipped : first_skipped_) quality.notes.insert("skipped: " + skipped);
  if (skipped_ > first_skipped_.size()) {
    quality.notes.insert(fmt::format("skipped: {} lines in all", skipped_));
  }
  return {};
}

Error TextLines::NotAProfile() const {
  return Fail(ErrorKind::kInvalid, "it is not a profile, or too much else is in it ({}); {}",
              first_skipped_.front(), kFormats);
}

}  // namespace sonde
