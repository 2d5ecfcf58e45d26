#include "controller/sessions/file_import.h"

#include <algorithm>

#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "net/token.h"
#include "profile/encoding.h"
#include "profile/formats/format.h"
#include "profile/import_limits.h"

namespace sonde {
namespace {

Status CheckText(std::string_view what, std::string_view text, size_t limit) {
  if (!text.empty() && text.size() <= limit && ToValidUtf8(text) == text) return {};
  return Fail(ErrorKind::kInvalid, "{} {} is not UTF-8 of 1 to {} bytes", what, Quote(text), limit);
}

Status CheckImport(const FileImport& file) {
  SONDE_TRY(CheckText("the name", file.name, kMaxLabelValueSize));
  if (file.labels.size() > kMaxLabels) {
    return Fail(ErrorKind::kInvalid, "an import can add at most {} labels", kMaxLabels);
  }
  for (const auto& [key, value] : file.labels) {
    SONDE_TRY(CheckText("the label key", key, kMaxLabelKeySize));
    SONDE_TRY(CheckText("the label value", value, kMaxLabelValueSize));
  }
  return {};
}

Error TooLarge(std::string_view cause) {
  return Fail(ErrorKind::kLimit, "the file is too large for the controller: {}; {}", cause,
              kLargeImportAdvice);
}

// A key that the file has is refused, since one of the two labels would be renamed or lost.
Status AddLabels(Profile& profile, const AgentLabels& labels) {
  if (labels.empty()) return {};
  constexpr size_t kBytesPerLabel = 128;
  size_t bytes_per_set = 0;
  for (const auto& [key, value] : labels)
    bytes_per_set += kBytesPerLabel + key.size() + value.size();
  if (profile.label_sets.size() > kMaxImportMemory / bytes_per_set) {
    return Fail(ErrorKind::kLimit,
                "adding labels to the file's {} label sets needs over {} MiB; import it with fewer",
                profile.label_sets.size(), kMaxImportMemory >> 20);
  }
  for (Labels& set : profile.label_sets) {
    for (const auto& [key, value] : labels) {
      if (set.emplace(key, value).second) continue;
      return Fail(ErrorKind::kInvalid,
                  "the file's samples have the label {} already; use another key", Quote(key));
    }
  }
  // The first set has to be the empty one.
  profile.label_sets.emplace(profile.label_sets.begin());
  for (Stack& stack : profile.stacks) ++stack.labels;
  for (Dropped& dropped : profile.dropped) {
    for (LabelSetId& id : dropped.label_sets) ++id;
  }
  return {};
}

// Gives the profile as it is stored, and describes it in `record`.
Result<std::string> Convert(const FileImport& file, SessionRecord& record) {
  Result<Profile> profile = ParseProfile(file.bytes, {.max_bytes = kMaxImportBytes,
                                                      .max_memory = kMaxImportMemory,
                                                      .folded_unit = file.folded_unit});
  if (!profile) {
    if (profile.error().kind == ErrorKind::kLimit) return TooLarge(profile.error().message);
    return Fail(ErrorKind::kInvalid, "cannot read the file: {}", profile.error().message);
  }
  SONDE_TRY(AddLabels(*profile, file.labels));
  const ValueType& type = profile->value_types[profile->default_value];
  record.imported.value = ToValidUtf8(ClipUtf8(type.name, kMaxLabelValueSize));
  record.imported.unit = ToValidUtf8(ClipUtf8(type.unit, kMaxLabelValueSize));
  record.imported.total = profile->Total();
  if (profile->start >= WallTime() && profile->end > profile->start) {
    record.request.duration =
        std::min<Duration>(profile->end - profile->start, std::chrono::years(100));
  }
  return EncodeProfile(*profile);
}

Result<Session> Repeat(Session earlier, const SessionRecord& record) {
  const SessionRecord& first = earlier.record;
  if (first.origin == record.origin && first.imported.digest == record.imported.digest &&
      first.imported.labels == record.imported.labels) {
    return earlier;
  }
  return Fail(ErrorKind::kConflict,
              "this Idempotency-Key was used for another file, name or labels, or to start a "
              "session, and made session {}; use a new key",
              first.id);
}

}  // namespace

Result<AgentLabels> ParseImportLabels(std::string_view text) {
  AgentLabels labels;
  for (size_t at = 0; at < text.size(); ++at) {
    std::string key;
    std::optional<std::string> value;
    for (; at < text.size() && text[at] != ','; ++at) {
      if (text[at] == '=' && !value) {
        value.emplace();
        continue;
      }
      if (text[at] == '\\' && at + 1 < text.size()) ++at;
      (value ? *value : key) += text[at];
    }
    if (!value) return Fail(ErrorKind::kInvalid, "the label {} is not KEY=VALUE", Quote(key));
    if (!labels.emplace(key, *value).second) {
      return Fail(ErrorKind::kInvalid, "the label {} is given twice", Quote(key));
    }
  }
  return labels;
}

Result<Session> ImportFile(Store& store, const FileImport& file, WallTime now) {
  SONDE_TRY(CheckImport(file));
  SessionRecord record{.id = ToHex(RandomBytes(8)),
                       .request = {.kind = std::string(kImported),
                                   .hz = 0,
                                   .duration = Duration(0),
                                   .upload_nodes = 0},
                       .created = now,
                       .created_by = file.token_id,
                       .idempotency_key = file.idempotency_key,
                       .origin = {.kind = std::string(kImported), .name = file.name},
                       .imported = {.digest = fmt::format("{} {}", HashSecret(file.bytes),
                                                          static_cast<int>(file.folded_unit)),
                                    .labels = file.labels}};
  SessionStore& sessions = store.sessions();
  if (file.idempotency_key) {
    SONDE_ASSIGN(auto earlier, sessions.FindSessionByKey(file.token_id, *file.idempotency_key));
    if (earlier) return Repeat(*std::move(earlier), record);
  }
  SONDE_ASSIGN(const std::string encoded, Convert(file, record));
  // A session that no query could read must not be made.
  if (const Result<Profile> stored = DecodeProfile(encoded, kMaxImportBytes); !stored) {
    if (stored.error().kind == ErrorKind::kLimit) return TooLarge(stored.error().message);
    return stored.error().Within("cannot store the file");
  }
  SONDE_ASSIGN(const bool added, sessions.AddImport(record, encoded));
  // A request with the same key came in between, and is found this time.
  if (!added) return ImportFile(store, file, now);

  Log(LogLevel::kInfo, "session {} is an import of {} bytes, for token {}", record.id,
      encoded.size(), file.token_id);
  SONDE_ASSIGN(auto session, sessions.FindSession(record.id));
  if (!session) return Fail(ErrorKind::kUnavailable, "retention has deleted the import at once");
  return *std::move(session);
}

}  // namespace sonde
