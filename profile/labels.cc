#include "profile/labels.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/text.h"

namespace sonde {
namespace {

// FNV-1a. It ends up in stored keys, so it must be the same in every release.
uint32_t StableHash(std::string_view text) {
  uint32_t hash = 2166136261U;
  for (const char byte : text) hash = (hash ^ static_cast<uint8_t>(byte)) * 16777619U;
  return hash;
}

std::string WithEnding(std::string_view key, std::string_view ending) {
  return fmt::format("{}{}", ClipUtf8(key, kMaxLabelKeySize - ending.size()), ending);
}

std::string FreeKey(const Labels& labels, std::string_view prefix, std::string key) {
  while (labels.contains(key)) key.insert(0, prefix);
  return key;
}

}  // namespace

std::string_view LabelValue(const Labels& labels, std::string_view key) {
  const auto found = labels.find(key);
  return found == labels.end() ? std::string_view() : found->second;
}

bool IsBuiltInLabel(std::string_view key) {
  return key == "comm" || key == "pid" || key == "thread" || key == "container";
}

SanitizedLabels SanitizeProgramLabels(std::span<const RawLabel> raw) {
  std::vector<RawLabel> sorted(raw.begin(), raw.end());
  std::sort(sorted.begin(), sorted.end());
  SanitizedLabels result{.clipped = sorted.size() > kMaxLabels};
  if (result.clipped) sorted.resize(kMaxLabels);

  for (const auto& [raw_key, raw_value] : sorted) {
    std::string key = (IsBuiltInLabel(raw_key) ? "app." : "") + ToValidUtf8(raw_key);
    if (key.size() > kMaxLabelKeySize) {
      key = WithEnding(key, fmt::format("~{:08x}", StableHash(raw_key)));
      result.clipped = true;
    }
    // A sampler that reads only the start of each key can hand over equal ones.
    std::string unique = key;
    for (int n = 2; result.labels.contains(unique); ++n) {
      unique = WithEnding(key, fmt::format("~{}", n));
    }
    const std::string value = ToValidUtf8(ClipUtf8(raw_value, kMaxLabelValueSize));
    result.clipped |= std::max(raw_value.size(), value.size()) > kMaxLabelValueSize;
    result.labels.emplace(std::move(unique), ClipUtf8(value, kMaxLabelValueSize));
  }
  return result;
}

Labels WithExtraLabels(Labels labels, const Labels& extra) {
  Labels result;
  for (const auto& [key, value] : extra) {
    if (!IsBuiltInLabel(key)) result.emplace(key, value);
  }
  for (const auto& [key, value] : extra) {
    if (IsBuiltInLabel(key)) result.emplace(FreeKey(result, "agent.", "agent." + key), value);
  }
  result.merge(labels);  // Leaves those in the way behind.
  for (auto& [key, value] : labels) result.emplace(FreeKey(result, "app.", key), std::move(value));
  return result;
}

}  // namespace sonde
