// How the samplers inside a process see its threads' labels: a handler or hook copies the bytes of
// CurrentThreadLabels(), and another thread decodes them later.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "profile/labels.h"

namespace sonde {

// A header, and an index, a length and a value for each label.
inline constexpr size_t kMaxThreadLabelsSize = 28 + kMaxLabels * (2 + kMaxLabelValueSize);

// The calling thread's record, at most kMaxThreadLabelsSize bytes, or nothing if it has none. Valid
// until the thread next changes a label. Async-signal-safe: it neither allocates nor locks.
std::string_view CurrentThreadLabels() noexcept;

// One thread at a time may use a decoder.
class ThreadLabelDecoder {
 public:
  // With `trace_ids`, a thread's trace and span become the labels trace_id and span_id.
  explicit ThreadLabelDecoder(bool trace_ids);
  ~ThreadLabelDecoder();

  // For the fields of a Sample.
  struct Decoded {
    std::span<const RawLabel> labels;  // Sorted. Valid until the next call, while `record` lives.
    bool clipped = false;
    bool unreadable = false;
  };

  // `record` is a copy of CurrentThreadLabels(), and may be empty.
  Decoded Decode(std::string_view record);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sonde
