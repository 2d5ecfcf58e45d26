// The one way in: tells the formats apart, and names those that Sonde does not read.
#include <algorithm>
#include <array>
#include <new>

#include "base/text.h"
#include "profile/encoding.h"
#include "profile/formats/format.h"
#include "profile/formats/gzip.h"
#include "profile/formats/pprof_reader.h"
#include "profile/formats/pprof_tables.h"
#include "profile/formats/text_reading.h"

namespace sonde {
namespace {

using namespace std::string_view_literals;

constexpr size_t kHeadSize = 4096;  // What the format is told by.
constexpr int kMaxGzipLayers = 2;   // A download may add one to a file's own.

struct Foreign {
  std::string_view start;
  std::string_view message;
};

constexpr std::string_view kGperftools =
    "it is in gperftools' legacy format; convert it with: pprof -proto PROGRAM FILE > out.pb.gz";
constexpr std::string_view kGoText =
    "it is a Go or gperftools profile in legacy text form; fetch it without ?debug=, or convert it "
    "with: go tool pprof -proto PROGRAM FILE > out.pb.gz";
constexpr std::string_view kWebPage =
    "it is an HTML or XML page, such as a server's error page or a drawn flame graph; check the "
    "address that it came from";

constexpr auto kForeign = std::to_array<Foreign>({
    {"PERFILE2", "it is a perf.data file; read it with: perf script -i FILE | sonde top -"},
    {"\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"sv, kGperftools},
    {"\0\0\0\0\3\0\0\0\0\0\0\0"sv, kGperftools},
    {"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\3"sv, kGperftools},
    {"heap profile: ", kGoText},
    {"goroutine profile: ", kGoText},
    {"threadcreate profile: ", kGoText},
    {"--- mutex:", kGoText},
    {"--- contention:", kGoText},
    {"FLR\0"sv,
     "it is a Java Flight Recorder (JFR) file; convert it to pprof or folded text, as "
     "async-profiler's jfrconv does"},
    {"PK\3\4", "it is a zip archive; unzip it, and pass the profiles in it"},
    {"\x28\xb5\x2f\xfd", "it is compressed with zstd; pipe it through zstd -dc"},
    {"\xfd\x37zXZ", "it is compressed with xz; pipe it through xz -dc"},
    {"\177ELF", "it is a program or a library; pass only the profile"},
    {"SndB\1", "it is a spool bundle; use sonde spool import"},
    {"<!DOCTYPE", kWebPage},
    {"<!doctype", kWebPage},
    {"<html", kWebPage},
    {"<HTML", kWebPage},
    {"<?xml", kWebPage},
    {"<svg ", kWebPage},
});

bool IsJson(std::string_view text) {
  if (text.starts_with("[")) text = Trim(text.substr(1));
  return text.starts_with("{") && Trim(text.substr(1)).starts_with("\"");
}

// Empty unless `head` starts a file that is known, and is not read.
std::string_view Refusal(std::string_view head) {
  constexpr size_t kTarMagicOffset = 257;
  if (head.empty()) return "it is empty; check that the command that wrote it succeeded";
  const std::string_view text = Trim(head.substr(head.starts_with("\xef\xbb\xbf") ? 3 : 0));
  for (const Foreign& foreign : kForeign) {
    if (text.starts_with(foreign.start)) return foreign.message;
  }
  const std::string_view line = Trim(text.substr(0, text.find('\n')));
  if (line.starts_with("goroutine ") && line.ends_with("]:")) return kGoText;
  if (line.starts_with("go 1.") && line.find(" trace\0"sv) != std::string_view::npos) {
    return "it is a Go execution trace; make a profile of it with: go tool trace -pprof=TYPE FILE";
  }
  if (IsJson(text)) {
    return text.find("speedscope") != std::string_view::npos
               ? "it is speedscope JSON, which Sonde only writes; pass the file that it was made of"
               : "it is JSON; Sonde reads .sonde files, pprof, folded text and perf script output";
  }
  if (head.substr(std::min(kTarMagicOffset, head.size()), 6) == "ustar\0"sv ||
      head.substr(std::min(kTarMagicOffset, head.size()), 8) == "ustar  \0"sv) {
    return "it is a tar archive; unpack it, and pass the profiles in it";
  }
  if (head.substr(0, 32).find("SONDE\r") == 1 || head.starts_with("\xef\xbf\xbdSONDE") ||
      head.starts_with("\xc2\x89SONDE") || head.starts_with("\x1f\xef\xbf\xbd") ||
      head.starts_with("\x1f\xc2\x8b") || head.starts_with("\xff\xfe\x1f\0"sv)) {
    return "its header is damaged, as by a transfer in text mode; copy it again as binary";
  }
  return {};
}

// A FlatBuffer is used in place, so this format alone is held whole.
Result<Profile> ReadSonde(ByteSource& source, const ReadOptions& options) {
  const size_t limit = std::min<uint64_t>(options.max_bytes, kMaxProfileBytes);
  SONDE_ASSIGN(const std::string_view bytes, source.Peek(options.max_memory + 1));
  SONDE_TRY(options.CheckMemory(bytes.size()));
  return DecodeProfile(bytes, limit);
}

Result<Profile> ReadLayer(ByteSource& raw, const ReadOptions& options, int gzip_layers) {
  ByteSource source = Limited(raw, options.max_bytes);
  SONDE_ASSIGN(std::string_view head, source.Peek(kHeadSize));
  head = head.substr(0, kHeadSize);
  if (IsGzipped(head)) {
    if (gzip_layers == kMaxGzipLayers) {
      return Fail(ErrorKind::kInvalid, "it is gzipped more than twice over; gunzip it first");
    }
    ByteSource content = Gunzipped(source);
    return ReadLayer(content, options, gzip_layers + 1);
  }
  if (IsEncodedProfile(head)) return ReadSonde(source, options);
  if (const std::string_view refusal = Refusal(head); !refusal.empty()) {
    return Fail(ErrorKind::kInvalid, "{}", refusal);
  }
  if (pprof::Recognize(head)) return ReadPprof(source, options);
  return ReadText(source, options, options.folded_unit);
}

}  // namespace

Result<Profile> ReadProfile(ByteSource& source, const ReadOptions& options) {
  try {
    return ReadLayer(source, options, 0);
  } catch (const std::bad_alloc&) {
    // The process may have a lower limit than `options`.
    return Fail(ErrorKind::kLimit,
                "it needs more memory than this process may use; raise its limit (ulimit -v), "
                "record less, or split it");
  }
}

Result<Profile> ParseProfile(std::string_view bytes, const ReadOptions& options) {
  ByteSource source(bytes);
  return ReadProfile(source, options);
}

}  // namespace sonde
