#include "controller/api/outline_json.h"

#include <fmt/core.h>

#include "profile/value_text.h"

namespace sonde {
namespace {

std::string KeyJson(const LabelKey& key) {
  const auto value = [](const auto& entry) {
    return fmt::format(R"({{"value":{},"total":{}}})", JsonString(entry.first), entry.second);
  };
  return fmt::format(R"({{"key":{},"values":[{}],"omitted":{}}})", JsonString(key.key),
                     CommaList(key.values, value), key.omitted);
}

std::string TypeJson(const ValueType& type) {
  return fmt::format(R"({{"name":{},"unit":{}}})", JsonString(type.name), JsonString(type.unit));
}

std::string BucketJson(const Bucket& bucket) {
  return fmt::format(R"({{"start":"{}","end":"{}","total":{},"windows":{}}})",
                     FormatTime(bucket.range.from), FormatTime(bucket.range.to), bucket.total,
                     bucket.windows);
}

}  // namespace

std::string OutlineJson(const SessionLabels& labels) {
  return fmt::format(R"({{"labels":[{}],"omitted":{},"unit":{},"values":[{}],"default":{}}})"
                     "\n",
                     CommaList(labels.keys, KeyJson), labels.omitted, JsonString(labels.value.unit),
                     CommaList(labels.value_types, TypeJson), JsonString(labels.default_value));
}

std::string OutlineJson(const Timeline& timeline) {
  return fmt::format(R"({{"value":{},"unit":{},"snapshot":{},"buckets":[{}],"notes":[{}]}})"
                     "\n",
                     JsonString(timeline.value.name), JsonString(timeline.value.unit),
                     timeline.value.snapshot, CommaList(timeline.buckets, BucketJson),
                     CommaList(timeline.notes, JsonString));
}

}  // namespace sonde
