// The calls that label a thread, and the record in which samplers find the labels.
//
// A sample can interrupt the thread at any instruction, so each change takes effect with one store:
// of the record's size, where the last entry comes or goes, and else of the pointer to a new copy.
#include "sdk/thread_labels.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "agent/runtimes/process_context.h"
#include "agent/runtimes/thread_context.h"
#include "bpf/thread_context.h"
#include "sdk/errors.h"
#include "sdk/label_keys.h"

// Initial-exec, because the other models may allocate on first use, which a signal handler must
// not. Weak, because a program's own OpenTelemetry library defines it too.
extern "C" {
[[gnu::weak, gnu::visibility("default"),
  gnu::tls_model("initial-exec")]] __thread void* volatile otel_thread_ctx_v1 = nullptr;
}

namespace sonde {
namespace {

constexpr size_t kEntryHeaderSize = 2;

struct Record {
  sonde_thread_context header;
  uint8_t entries[kMaxThreadLabelsSize - sizeof(sonde_thread_context)];
};
static_assert(sizeof(Record) == kMaxThreadLabelsSize);

// Only the pages that labels reach are ever touched.
struct Records {
  Record* current;
  Record* spare;
  size_t label_count;
  Record storage[2];
};

[[gnu::tls_model("initial-exec")]] __thread Records* volatile own_records = nullptr;

void FreeRecords(void* pointer) {
  auto* records = static_cast<Records*>(pointer);
  if (otel_thread_ctx_v1 == records->current) otel_thread_ctx_v1 = nullptr;
  own_records = nullptr;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  delete records;
}

// Made at load, like the handlers for fork, so that no child inherits it half-made.
struct ExitHook {
  pthread_key_t key{};
  int error = pthread_key_create(&key, FreeRecords);
};

const ExitHook& TheExitHook() {
  static const ExitHook hook;
  return hook;
}

[[gnu::constructor]] void MakeExitHook() { TheExitHook(); }

// Makes the spare record the current one. Leaves alone a record that another library has attached.
void Swap(Records& records) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (otel_thread_ctx_v1 == records.current) otel_thread_ctx_v1 = records.spare;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  std::swap(records.current, records.spare);
}

void Resize(Record& record, size_t size) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  std::atomic_ref(record.header.entries_size).store(size, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

// Null unless the thread's published record is ours.
Records* AttachedRecords() {
  Records* records = own_records;
  return records != nullptr && otel_thread_ctx_v1 == records->current ? records : nullptr;
}

Status Attach() {
  if (otel_thread_ctx_v1 != nullptr) {
    return Fail(ErrorKind::kConflict,
                "cannot label the thread: another library has attached its OpenTelemetry context "
                "to it; set attributes through that library, and Sonde reads them");
  }
  SONDE_TRY(PublishLabelKeys());
  if (own_records == nullptr) {
    auto records = std::make_unique_for_overwrite<Records>();
    records->current = &records->storage[0];
    records->spare = &records->storage[1];
    records->label_count = 0;
    records->current->header = {.valid = 1};
    const ExitHook& hook = TheExitHook();
    const int error = hook.error != 0 ? hook.error : pthread_setspecific(hook.key, records.get());
    if (error != 0) return SystemError(error, "cannot keep labels for the thread");
    own_records = records.release();
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  otel_thread_ctx_v1 = own_records->current;
  return {};
}

// What is done once for each thread and each key. A null `key` is not added.
[[gnu::cold, gnu::noinline]] int Prepare(const char* key) {
  const int saved_errno = errno;
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);  // This reads /proc.
  const int code = Guarded([key]() -> Status {
    if (AttachedRecords() == nullptr) SONDE_TRY(Attach());
    if (key != nullptr) SONDE_TRY(AddLabelKey(key));
    return {};
  });
  pthread_setcancelstate(cancel_state, nullptr);
  errno = saved_errno;
  return code;
}

// Empty, at the end, if the record has none for that key.
struct Entry {
  size_t start;
  size_t end;

  bool exists() const { return start != end; }
};

Entry FindEntry(const Record& record, int index) {
  const size_t size = record.header.entries_size;
  for (size_t start = 0; start < size;) {
    const size_t end = start + kEntryHeaderSize + record.entries[start + 1];
    if (record.entries[start] == index) return {start, end};
    start = end;
  }
  return {size, size};
}

// Gives the spare record, which nobody reads until it is published.
Record* CopyWithout(Records& records, Entry entry) {
  const Record& from = *records.current;
  Record* copy = records.spare;
  const size_t rest = from.header.entries_size - entry.end;
  std::memcpy(copy, &from, sizeof from.header + entry.start);
  if (rest != 0) std::memcpy(copy->entries + entry.start, from.entries + entry.end, rest);
  copy->header.entries_size = entry.start + rest;
  return copy;
}

void Append(Record& record, int index, std::string_view value) {
  const size_t start = record.header.entries_size;
  record.entries[start] = index;
  record.entries[start + 1] = value.size();
  // Not memcpy, which GCC expands to a slow string instruction when it knows that the size is
  // small.
  std::memmove(record.entries + start + kEntryHeaderSize, value.data(), value.size());
  Resize(record, start + kEntryHeaderSize + value.size());
}

void SetTrace(Records& records, const uint8_t* trace_id, const uint8_t* span_id, uint8_t flags) {
  const size_t size = records.current->header.entries_size;
  Record* copy = CopyWithout(records, {size, size});
  std::memcpy(copy->header.trace_id, trace_id, sizeof copy->header.trace_id);
  std::memcpy(copy->header.span_id, span_id, sizeof copy->header.span_id);
  copy->header.trace_flags = flags;
  Swap(records);
}

constexpr uint8_t kNoId[16] = {};

int ReportNull() { return ReportError(SONDE_ERROR_INVALID, "an argument is NULL"); }

}  // namespace

std::string_view CurrentThreadLabels() noexcept {
  const auto* header = static_cast<const sonde_thread_context*>(otel_thread_ctx_v1);
  if (header == nullptr || header->valid != 1) return {};
  const auto* bytes = reinterpret_cast<const char*>(header);
  const Records* own = own_records;
  const bool is_own = own != nullptr && (header == &own->storage[0].header ||  //
                                         header == &own->storage[1].header);
  // Our keys would misname the entries of a library that came later. This decodes as unreadable.
  if (!is_own && LabelKeysArePublished()) return {bytes, 1};
  return {bytes, std::min(sizeof *header + header->entries_size, kMaxThreadLabelsSize)};
}

struct ThreadLabelDecoder::State {
  ThreadContextDecoder decoder;
  std::vector<RawLabel> labels;
  ThreadKeys other_keys;  // Of the program's own OpenTelemetry library.
};

ThreadLabelDecoder::ThreadLabelDecoder(bool trace_ids)
    : state_(new State{ThreadContextDecoder(trace_ids)}) {}

ThreadLabelDecoder::~ThreadLabelDecoder() = default;

ThreadLabelDecoder::Decoded ThreadLabelDecoder::Decode(std::string_view record) {
  if (record.size() < sizeof(sonde_thread_context)) return {.unreadable = !record.empty()};
  const bool is_own = LabelKeysArePublished();
  const auto decode = [&] {
    state_->labels.clear();
    return state_->decoder.Decode(record, is_own ? LabelKeys() : state_->other_keys.names(),
                                  state_->labels);
  };
  ThreadContextDecoder::Outcome outcome = decode();
  if (outcome.unknown_keys && !is_own && state_->other_keys.Refresh("/proc/self").ok()) {
    outcome = decode();
  }
  return {state_->labels, outcome.clipped, outcome.unknown_keys};
}

extern "C" {

SONDE_API int sonde_label_set(const char* key, const char* value) {
  if (key == nullptr || value == nullptr) return ReportNull();
  const std::string_view text = value;
  if (text.size() > kMaxLabelValueSize) {
    return ReportError(SONDE_ERROR_LIMIT, "a label's value is longer than the limit of 255 bytes");
  }
  int index = FindLabelKey(key);
  if (index < 0 || AttachedRecords() == nullptr) {
    if (const int code = Prepare(key); code != 0) return code;
    index = FindLabelKey(key);
  }
  Records& records = *own_records;
  if (const Entry entry = FindEntry(*records.current, index); entry.exists()) {
    Append(*CopyWithout(records, entry), index, text);
    Swap(records);
    return 0;
  }
  if (records.label_count == kMaxLabels) {
    return ReportError(SONDE_ERROR_LIMIT, "the thread has reached the limit of 32 labels");
  }
  ++records.label_count;
  Append(*records.current, index, text);
  return 0;
}

SONDE_API int sonde_label_clear(const char* key) {
  if (key == nullptr) return ReportNull();
  Records* records = own_records;
  if (records == nullptr) return 0;
  const Entry entry = FindEntry(*records->current, FindLabelKey(key));
  if (!entry.exists()) return 0;
  --records->label_count;
  if (entry.end == records->current->header.entries_size) {
    Resize(*records->current, entry.start);
  } else {
    CopyWithout(*records, entry);
    Swap(*records);
  }
  return 0;
}

SONDE_API int sonde_label_get(const char* key, char* buffer, size_t size) {
  if (key == nullptr || buffer == nullptr) return ReportNull();
  const Records* records = own_records;
  const Entry entry =
      records != nullptr ? FindEntry(*records->current, FindLabelKey(key)) : Entry{};
  if (!entry.exists()) return ReportError(SONDE_ERROR_NOT_FOUND, "the thread has no such label");
  const size_t length = entry.end - entry.start - kEntryHeaderSize;
  if (size <= length) {
    return ReportError(SONDE_ERROR_LIMIT, "the buffer is too small for the label's value");
  }
  std::memcpy(buffer, records->current->entries + entry.start + kEntryHeaderSize, length);
  buffer[length] = '\0';
  return 0;
}

SONDE_API int sonde_trace_set(const uint8_t trace_id[16], const uint8_t span_id[8], uint8_t flags) {
  if (trace_id == nullptr || span_id == nullptr) return ReportNull();
  if (std::memcmp(trace_id, kNoId, 16) == 0 || std::memcmp(span_id, kNoId, 8) == 0) {
    return ReportError(SONDE_ERROR_INVALID,
                       "a trace or span id must not be all zeros; call sonde_trace_clear instead");
  }
  if (AttachedRecords() == nullptr) {
    if (const int code = Prepare(nullptr); code != 0) return code;
  }
  SetTrace(*own_records, trace_id, span_id, flags);
  return 0;
}

SONDE_API int sonde_trace_clear(void) {
  if (Records* records = own_records) SetTrace(*records, kNoId, kNoId, 0);
  return 0;
}

}  // extern "C"
}  // namespace sonde
