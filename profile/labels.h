// Labels: the keys and values on a sample or an agent. Pure functions; any thread may call them.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace sonde {

using Labels = std::map<std::string, std::string, std::less<>>;

inline constexpr size_t kMaxLabels = 32;
inline constexpr size_t kMaxLabelKeySize = 64;
inline constexpr size_t kMaxLabelValueSize = 255;
inline constexpr size_t kMaxLabelSetsPerWindow = 10'000;

// Stands for all the values of a key that had too many.
inline constexpr std::string_view kOverflowLabel = "[overflow]";

// A missing key equals the empty string.
std::string_view LabelValue(const Labels& labels, std::string_view key);

// Whether the recorder sets `key` itself: comm, pid, thread or container.
bool IsBuiltInLabel(std::string_view key);

using RawLabel = std::pair<std::string_view, std::string_view>;

struct SanitizedLabels {
  Labels labels;
  bool clipped = false;  // A label was left out or shortened.
};

// Brings a program's labels within the limits above, as valid UTF-8, whatever their order. A
// built-in key becomes app.KEY, so the caller can add the built-in labels afterwards. A long key
// ends in a hash of its whole text, so keys with a shared prefix stay apart.
SanitizedLabels SanitizeProgramLabels(std::span<const RawLabel> raw);

// `labels` with `extra` added. A program's label in the way becomes app.KEY. A built-in label
// stays, and the extra one becomes agent.KEY.
Labels WithExtraLabels(Labels labels, const Labels& extra);

}  // namespace sonde
