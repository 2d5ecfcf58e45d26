#include "profile/formats/text_reading.h"

#include "base/text.h"
#include "profile/formats/folded_reader.h"
#include "profile/formats/perf_script.h"
#include "profile/formats/perf_script_line.h"
#include "profile/formats/text_lines.h"

namespace sonde {
namespace {

// Room for the comments of `perf script --header` on a large machine.
constexpr size_t kHeadSize = size_t{1} << 20;

// The first line that only one of the formats can have decides.
bool IsPerfScript(std::string_view head) {
  while (!head.empty()) {
    const std::string_view line = TakeLine(head);
    const std::string_view text = Trim(line);
    if (text.empty() || text.starts_with('#')) continue;
    const PerfHeader header = ParsePerfHeader(line.substr(0, line.find(';')));
    if (header.timed) return true;
    const bool weighted =
        ParseInteger<uint64_t>(text.substr(text.find_last_of(" \t") + 1)).has_value();
    if (weighted && text.find(';') != std::string_view::npos) return false;
    if (!weighted && (HasPaddedAddress(line) || (header.numbered && !header.event.empty())))
      return true;
  }
  return false;
}

}  // namespace

Result<Profile> ReadText(ByteSource& source, const ReadOptions& options, FoldedUnit unit) {
  SONDE_ASSIGN(ByteSource::Pull pull, AsUtf8(source));
  ByteSource text(std::move(pull));
  SONDE_ASSIGN(const std::string_view head, text.Peek(kHeadSize));
  const bool is_perf_script = IsPerfScript(head.substr(0, kHeadSize));
  TextLines lines(text);
  return is_perf_script ? ReadPerfScript(lines, options) : ReadFolded(lines, options, unit);
}

}  // namespace sonde
