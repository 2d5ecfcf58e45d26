#include "bpf/go_labels.h"

#include "agent/samplers/bpf_records.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

// Go's structures are built in our own memory. The first page counts as unmapped.
struct OwnMemory final : sonde_memory {
  bool Read(__u64 address, void* into, size_t size) const override {
    if (address < 4096) return false;
    std::memcpy(into, reinterpret_cast<const void*>(address), size);
    return true;
  }
};

__u64 AddressOf(const void* object) { return reinterpret_cast<__u64>(object); }

sonde_go_string GoString(std::string_view text) { return {AddressOf(text.data()), text.size()}; }

struct Reader {
  OwnMemory memory;
  sonde_label_scratch scratch{};
  sonde_labels copied{};
  std::vector<RawLabel> labels;

  int Copy(sonde_go_labels format, const void* set) {
    const __u64 g = AddressOf(set);  // A g whose only field is its labels.
    const sonde_goroutine goroutine = {{.known = 1, .labels = static_cast<__u8>(format)},
                                       AddressOf(&g)};
    sonde_label_reader reader = {&memory, &scratch, &copied};
    const int state = sonde_copy_go_labels(&reader, &goroutine);
    ParseLabels(AsText({copied.bytes, copied.size}), labels);
    return state;
  }

  int CopySlice(const std::vector<sonde_go_string>& texts) {
    const sonde_go_string slice = {AddressOf(texts.data()), texts.size() / 2};
    return Copy(SONDE_GO_LABELS_SLICE, &slice);
  }
};

void Put(sonde_go_bucket& bucket, int slot, std::string_view key, __u8 hash = 0x80) {
  bucket.hashes[slot] = hash;
  bucket.keys[slot] = GoString(key);
  bucket.values[slot] = GoString("v");
}

}  // namespace

TEST_CASE_METHOD(Reader, "A growing map is read through its overflow and old buckets") {
  std::array<sonde_go_bucket, 2> buckets{};
  sonde_go_bucket overflow{};
  sonde_go_bucket old{};
  Put(buckets[0], 7, "a");
  buckets[0].overflow = AddressOf(&overflow);
  Put(overflow, 0, "b");
  Put(buckets[1], 3, "c");
  Put(old, 0, "a", 2);  // Evacuated.
  Put(old, 1, "d");
  const sonde_go_map map = {.count = 4,
                            .log2_buckets = 1,
                            .buckets = AddressOf(buckets.data()),
                            .old_buckets = AddressOf(&old)};
  const __u64 pointer = AddressOf(&map);
  CHECK(Copy(SONDE_GO_LABELS_MAP, &pointer) == SONDE_LABELS_WHOLE);
  CHECK(labels == std::vector<RawLabel>{{"a", "v"}, {"b", "v"}, {"c", "v"}, {"d", "v"}});
}

TEST_CASE_METHOD(Reader, "A map whose chain is a loop ends the reading") {
  sonde_go_bucket bucket{};
  bucket.overflow = AddressOf(&bucket);
  const sonde_go_map map = {.count = 1, .buckets = AddressOf(&bucket)};
  const __u64 pointer = AddressOf(&map);
  CHECK(Copy(SONDE_GO_LABELS_MAP, &pointer) == SONDE_LABELS_UNREADABLE);
}

TEST_CASE_METHOD(Reader, "A short value after a long one has none of its bytes") {
  const std::string long_value(200, 'x');
  CHECK(CopySlice({GoString("key"), GoString(long_value)}) == SONDE_LABELS_WHOLE);
  CHECK(labels == std::vector<RawLabel>{{"key", long_value}});
  CHECK(CopySlice({GoString("key"), GoString("y"), GoString("empty"), {}}) == SONDE_LABELS_WHOLE);
  CHECK(labels == std::vector<RawLabel>{{"empty", ""}, {"key", "y"}});
}

TEST_CASE_METHOD(Reader, "Labels that are too many or cannot be read are reported") {
  const std::string text(1000, 'x');
  CHECK(CopySlice(std::vector(200, GoString("x"))) == SONDE_LABELS_CLIPPED);
  CHECK(CopySlice(std::vector(100, GoString(text))) == SONDE_LABELS_CLIPPED);
  CHECK(CopySlice({GoString("a"), GoString("b"), GoString("c"), {8, 8}}) ==
        SONDE_LABELS_UNREADABLE);
  CHECK(labels == std::vector<RawLabel>{{"a", "b"}});
}

}  // namespace sonde
