// Turns a copy of a thread's record (bpf/thread_context.h) into labels. No system calls. For one
// thread at a time.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profile/labels.h"

namespace sonde {

inline constexpr std::string_view kTraceIdLabel = "trace_id";
inline constexpr std::string_view kSpanIdLabel = "span_id";

class ThreadContextDecoder {
 public:
  // With `trace_ids`, the trace and the span become labels too.
  explicit ThreadContextDecoder(bool trace_ids) : trace_ids_(trace_ids) {}

  struct Outcome {
    bool clipped = false;       // The copy is shorter than the record.
    bool unknown_keys = false;  // Entries were left out, as `keys` has no name for them.
  };

  // Adds to `labels` those whose keys it lacks, and sorts it. The new ones point into `record`,
  // `keys` and this decoder, until its next call.
  Outcome Decode(std::string_view record, std::span<const std::string> keys,
                 std::vector<RawLabel>& labels);

 private:
  bool trace_ids_;
  std::string trace_id_;
  std::string span_id_;
  std::vector<std::pair<uint8_t, std::string_view>> entries_;
};

}  // namespace sonde
