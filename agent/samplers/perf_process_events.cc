#include "agent/samplers/perf_process_events.h"

#include <algorithm>
#include <ctime>

namespace sonde {
namespace {

constexpr size_t kRingSize = size_t{256} << 10;

MappedRegion ReadRegion(ByteReader& reader) {
  MappedRegion region;
  region.start = {reader.Read<uint64_t>()};
  region.end = region.start + reader.Read<uint64_t>();
  region.offset = {reader.Read<uint64_t>()};
  reader.Skip(8);  // The device.
  region.inode = reader.Read<uint64_t>();
  region.inode_generation = reader.Read<uint64_t>();
  reader.Skip(8);  // The protection and the flags.
  region.path = WithoutDeletedMark(reader.ReadCString());
  if (region.start >= region.end) reader.Invalidate();
  return region;
}

EventTime TimeOf(Bytes body) {
  return ByteReader(body, body.size() - sizeof(EventTime)).Read<EventTime>();
}

std::optional<ThreadEvent> ParseThreadEvent(const perf_event_header& header, Bytes body) {
  if (header.type != PERF_RECORD_FORK && header.type != PERF_RECORD_COMM) return std::nullopt;
  ByteReader reader(body);
  ThreadEvent event{.time = TimeOf(body), .pid = reader.Read<pid_t>()};
  if (header.type == PERF_RECORD_FORK) {
    event.parent = reader.Read<pid_t>();
    event.tid = reader.Read<pid_t>();
    event.creator = reader.Read<pid_t>();
  } else {
    event.tid = reader.Read<pid_t>();
    event.name = reader.ReadCString();
    event.is_exec = (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
  }
  return reader.ok() && event.pid > 0 ? std::optional(std::move(event)) : std::nullopt;
}

}  // namespace

void RequestProcessEvents(perf_event_attr& attributes) {
  attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
  attributes.sample_id_all = 1;
  attributes.sample_type |= PERF_SAMPLE_TIME;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
}

std::optional<ProcessEvent> ParseProcessEvent(const perf_event_header& header, Bytes body) {
  using Kind = ProcessEvent::Kind;
  ProcessEvent event{.time = TimeOf(body)};
  if (header.type == PERF_RECORD_LOST) return event;
  ByteReader reader(body);
  event.pid = reader.Read<pid_t>();
  if (header.type == PERF_RECORD_MMAP2) {
    event.kind = Kind::kMap;
    reader.Skip(sizeof(pid_t));
    event.region = ReadRegion(reader);
  } else if (header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
    event.kind = Kind::kExec;
  } else if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT) {
    event.kind = header.type == PERF_RECORD_FORK ? Kind::kFork : Kind::kMainThreadExit;
    event.parent = reader.Read<pid_t>();
    if (reader.Read<pid_t>() != event.pid) return std::nullopt;  // Another thread.
  } else {
    return std::nullopt;
  }
  return reader.ok() && event.pid > 0 ? std::optional(std::move(event)) : std::nullopt;
}

Result<std::unique_ptr<PerfProcessEvents>> PerfProcessEvents::Open(const std::vector<int>& cpus) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.watermark = 1;
  attributes.wakeup_watermark = kRingSize / 4;
  RequestProcessEvents(attributes);
  std::unique_ptr<PerfProcessEvents> events(new PerfProcessEvents);
  for (const int cpu : cpus) {
    SONDE_ASSIGN(UniqueFd event, OpenPerfEvent(attributes, -1, cpu));
    SONDE_ASSIGN(events->rings_.emplace_back(), PerfRing::Map(std::move(event), kRingSize));
  }
  return events;
}

Result<std::unique_ptr<PerfProcessEvents>> PerfProcessEvents::OpenUnattached(
    const std::vector<int>& cpus) {
  std::unique_ptr<PerfProcessEvents> events(new PerfProcessEvents);
  events->cpus_ = cpus;
  SONDE_ASSIGN(events->rings_, MapSharedRings(cpus, kRingSize));
  return events;
}

Result<std::vector<UniqueFd>> PerfProcessEvents::Watch(pid_t tid,
                                                       const perf_event_attr& timer) const {
  perf_event_attr attributes = QuietEvent();
  RequestProcessEvents(attributes);
  attributes.inherit = timer.inherit;
  attributes.inherit_thread = timer.inherit_thread;
  std::vector<UniqueFd> watchers;
  for (size_t i = 0; i < cpus_.size(); ++i) {
    SONDE_ASSIGN(watchers.emplace_back(), rings_[i]->OpenWriter(attributes, tid, cpus_[i]));
  }
  return watchers;
}

std::vector<int> PerfProcessEvents::Descriptors() const { return DescriptorsOf(rings_); }

std::vector<ThreadEvent> PerfProcessEvents::TakeThreadEvents() {
  std::stable_sort(thread_events_.begin(), thread_events_.end(),
                   [](const ThreadEvent& a, const ThreadEvent& b) { return a.time < b.time; });
  return std::exchange(thread_events_, {});
}

void PerfProcessEvents::ReadRings() {
  for (const auto& ring : rings_) {
    size_t bytes = 0;
    ring->Read([&](const perf_event_header& header, Bytes body) {
      bytes += header.size;
      if (auto event = ParseProcessEvent(header, body)) held_.push_back(std::move(*event));
      if (cpus_.empty()) return;
      if (auto event = ParseThreadEvent(header, body)) thread_events_.push_back(std::move(*event));
    });
    // The kernel reports a loss only with the next record on that CPU, which may be long in coming.
    constexpr size_t kLargestRecord = 4096 + 128;
    if (bytes + kLargestRecord > kRingSize && !held_.empty()) {
      held_.push_back({.kind = ProcessEvent::Kind::kLost, .time = held_.back().time});
    }
  }
}

// The rings are read one after another, so one pass can see an exec and miss the fork before it on
// another CPU. A second pass finds all that came before anything in the first.
std::vector<ProcessEvent> PerfProcessEvents::Take() {
  ReadRings();
  if (held_.empty()) return {};
  const auto by_time = [](const ProcessEvent& a, const ProcessEvent& b) { return a.time < b.time; };
  const ProcessEvent newest{.time = std::max_element(held_.begin(), held_.end(), by_time)->time};
  ReadRings();
  std::stable_sort(held_.begin(), held_.end(), by_time);
  const auto later = std::upper_bound(held_.begin(), held_.end(), newest, by_time);
  std::vector<ProcessEvent> events(std::move_iterator(held_.begin()), std::move_iterator{later});
  held_.erase(held_.begin(), later);
  return events;
}

}  // namespace sonde
