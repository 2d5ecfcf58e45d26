#include "profile/formats/format.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "profile/encoding.h"
#include "profile/formats/folded.h"
#include "profile/formats/pprof.h"
#include "profile/formats/speedscope.h"

namespace sonde {
namespace {

struct Spelling {
  std::string_view name;
  std::string_view extension;
  Format format;
  std::string_view media_type;
};

// The first entry for a format is its usual one.
constexpr std::array<Spelling, 6> kSpellings = {{
    {"sonde", ".sonde", Format::kSonde, "application/octet-stream"},
    {"pprof", ".pb.gz", Format::kPprof, "application/octet-stream"},
    {"pprof", ".pprof", Format::kPprof, "application/octet-stream"},
    {"folded", ".folded", Format::kFolded, "text/plain; charset=utf-8"},
    {"speedscope", ".speedscope.json", Format::kSpeedscope, "application/json"},
    {"html", ".html", Format::kHtml, "text/html; charset=utf-8"},
}};

const Spelling& SpellingOf(Format format) {
  return *std::ranges::find(kSpellings, format, &Spelling::format);
}

}  // namespace

Result<Format> FormatByName(std::string_view name) {
  for (const Spelling& spelling : kSpellings) {
    if (spelling.name == name) return spelling.format;
  }
  return Fail(ErrorKind::kInvalid,
              "unknown format {}; use sonde, pprof, folded, speedscope or html", Quote(name));
}

Result<Format> FormatByExtension(std::string_view path) {
  std::string lower(path);
  for (char& byte : lower) {
    if (byte >= 'A' && byte <= 'Z') byte += 'a' - 'A';
  }
  for (const Spelling& spelling : kSpellings) {
    if (lower.ends_with(spelling.extension)) return spelling.format;
  }
  return Fail(ErrorKind::kInvalid,
              "cannot tell the format from the name {}; end it in .sonde, .pb.gz, .pprof, "
              ".folded, .speedscope.json or .html, or pass --format",
              Quote(path));
}

std::string_view FormatName(Format format) { return SpellingOf(format).name; }
std::string_view FormatExtension(Format format) { return SpellingOf(format).extension; }
std::string_view FormatMediaType(Format format) { return SpellingOf(format).media_type; }

Result<std::string> Render(const Profile& profile, const View& view, Format format) {
  SONDE_ASSIGN(const Profile shown, ApplyView(profile, view));
  return RenderApplied(shown, view, format);
}

Result<std::string> RenderApplied(const Profile& profile, const View& view, Format format) {
  switch (format) {
    case Format::kPprof:
      return WritePprof(profile);
    case Format::kFolded:
      return WriteFolded(profile, view.by);
    case Format::kSpeedscope:
      return WriteSpeedscope(profile, view.by);
    case Format::kHtml:
      return Fail(ErrorKind::kInvalid,
                  "the SDK cannot write html; write a .sonde file, and then run: sonde convert "
                  "FILE.sonde -o FILE.html");
    case Format::kSonde:
      break;
  }
  return EncodeProfile(profile);
}

}  // namespace sonde
