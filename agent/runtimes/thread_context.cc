#include "agent/runtimes/thread_context.h"

#include <algorithm>
#include <bitset>

#include "base/byte_reader.h"
#include "base/text.h"
#include "bpf/thread_context.h"

namespace sonde {

ThreadContextDecoder::Outcome ThreadContextDecoder::Decode(std::string_view record,
                                                           std::span<const std::string> keys,
                                                           std::vector<RawLabel>& labels) {
  ByteReader reader(AsBytes(record));
  const auto header = reader.Read<sonde_thread_context>();
  if (header.valid != 1) return {};
  Outcome outcome{.clipped = header.entries_size > reader.remaining()};
  const auto add = [&labels](std::string_view key, std::string_view value) {
    if (std::ranges::count(labels, key, &RawLabel::first) == 0) labels.emplace_back(key, value);
  };
  if (trace_ids_ && std::ranges::any_of(header.trace_id, [](uint8_t byte) { return byte != 0; })) {
    add(kTraceIdLabel, trace_id_ = ToHex(AsText(header.trace_id)));
    add(kSpanIdLabel, span_id_ = ToHex(AsText(header.span_id)));
  }

  entries_.clear();
  ByteReader entries(reader.ReadBytes(std::min<size_t>(header.entries_size, reader.remaining())));
  while (!entries.empty()) {
    const auto index = entries.Read<uint8_t>();
    const Bytes value = entries.ReadBytes(entries.Read<uint8_t>());
    if (entries.ok()) entries_.emplace_back(index, AsText(value));
  }
  // Backwards, because the last entry for a key is the one that holds.
  std::bitset<UINT8_MAX + 1> seen;
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    const auto [index, value] = *entry;
    if (index >= keys.size()) {
      outcome.unknown_keys = true;
    } else if (!seen[index]) {
      seen[index] = true;
      add(keys[index], value);
    }
  }
  std::sort(labels.begin(), labels.end());
  return outcome;
}

}  // namespace sonde
