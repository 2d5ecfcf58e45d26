#include "agent/spool/export_mark.h"

#include <cstdio>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"

namespace sonde {
namespace {

// A line "SESSION EPOCH SEQUENCE" follows for each run.
constexpr std::string_view kHead = "sonde-exported 1\n";

std::string PathOf(const std::string& spool_path) { return spool_path + ".exported"; }

}  // namespace

ExportMark ExportMark::Read(const std::string& spool_path) {
  ExportMark mark;
  const Result<std::string> text = ReadFile(PathOf(spool_path));
  if (!text || !text->starts_with(kHead)) return mark;
  for (const std::string_view line : Split(*text, '\n')) {
    const std::vector<std::string_view> words = Split(line, ' ');
    if (words.size() != 3) continue;
    const auto epoch = ParseInteger<uint64_t>(words[1]);
    const auto sequence = ParseInteger<uint64_t>(words[2]);
    if (epoch && sequence) mark.last_[std::string(words[0])] = {*epoch, *sequence};
  }
  return mark;
}

Status ExportMark::Write(const std::string& spool_path) const {
  std::string text(kHead);
  for (const auto& [session, last] : last_) {
    text += fmt::format("{} {} {}\n", session, last.epoch, last.sequence);
  }
  // The agent may be another user. Its folder keeps the rest out.
  const std::string fresh = PathOf(spool_path) + "." + ToHex(RandomBytes(8));
  SONDE_TRY(WriteFileAtomically(fresh, text, 0644));
  // Unlike a write, this follows no link that such a user has left there.
  if (std::rename(fresh.c_str(), PathOf(spool_path).c_str()) == 0) return {};
  const Error error = FailWithErrno("cannot replace {}", PathOf(spool_path));
  std::remove(fresh.c_str());
  return error;
}

void ExportMark::Set(const std::string& session, link::UploadId last) {
  last_[ToHex(session)] = last;
}

bool ExportMark::Covers(std::string_view session, link::UploadId id) const {
  const auto found = last_.find(ToHex(session));
  return found != last_.end() && id.epoch == found->second.epoch &&
         id.sequence <= found->second.sequence;
}

}  // namespace sonde
