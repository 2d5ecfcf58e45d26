#include "sdk/live_samples.h"

#include <deque>
#include <set>

namespace sonde {
namespace {

constexpr size_t kMostBytes = size_t{64} << 20;

std::string OriginKey(const Sample& sample) {
  std::string key;
  const auto add_number = [&](uint64_t number) {
    key.append(reinterpret_cast<const char*>(&number), sizeof number);
  };
  const auto add_text = [&](std::string_view text) {
    add_number(text.size());
    key += text;
  };
  add_number(sample.end * 4 + (sample.labels_clipped ? 2 : 0) + (sample.labels_unreadable ? 1 : 0));
  add_number(sample.user_frames.size());
  for (const UserFrame& frame : sample.user_frames) {
    add_number(reinterpret_cast<uintptr_t>(frame.binary));
    add_number(frame.address.value * 2 + (frame.interrupted ? 1 : 0));
  }
  add_text(sample.comm);
  add_text(sample.thread);
  for (const auto& [name, value] : sample.labels) {
    add_text(name);
    add_text(value);
  }
  return key;
}

size_t BytesOfOrigin(const std::string& key) { return 1024 + 3 * key.size(); }

}  // namespace

struct LiveSamples::Origin {
  explicit Origin(const Sample& original)
      : sample(original), frames(original.user_frames.begin(), original.user_frames.end()) {
    const auto keep = [this](std::string_view text) -> std::string_view {
      return texts.emplace_back(text);
    };
    for (const auto& [name, value] : original.labels) labels.push_back({keep(name), keep(value)});
    for (const UserFrame& frame : frames) {
      if (frame.binary != nullptr) binaries.insert(frame.binary->shared_from_this());
    }
    sample.comm = keep(original.comm);
    sample.thread = keep(original.thread);
    sample.container = keep(original.container);
    sample.user_frames = frames;
    sample.labels = labels;
  }

  Sample sample;  // Points into the rest.
  std::vector<UserFrame> frames;
  std::vector<RawLabel> labels;
  std::deque<std::string> texts;
  std::set<std::shared_ptr<const Binary>> binaries;
};

bool LiveSamples::Keep(LiveTable::Id id, const Sample& sample) {
  std::string key = OriginKey(sample);
  auto origin = origins_.find(key);
  if (origin == origins_.end()) {
    if (bytes_ >= kMostBytes) return false;
    bytes_ += BytesOfOrigin(key);
    origin = origins_.emplace(std::move(key), std::make_shared<Origin>(sample)).first;
  }
  allocations_[LiveTable::SlotOf(id)] = {id, sample.weight, sample.events, origin->second};
  return true;
}

void LiveSamples::Sweep() {
  std::erase_if(allocations_, [this](const auto& kept) { return !table_.Holds(kept.second.id); });
  std::erase_if(origins_, [this](const auto& origin) {
    const bool is_unused = origin.second.use_count() == 1;
    if (is_unused) bytes_ -= BytesOfOrigin(origin.first);
    return is_unused;
  });
}

void LiveSamples::Snapshot(SampleSink& sink) {
  Sweep();
  for (const auto& [slot, allocation] : allocations_) {
    Sample sample = allocation.origin->sample;
    sample.weight = allocation.weight;
    sample.events = allocation.events;
    sink.Add(sample);
  }
}

}  // namespace sonde
