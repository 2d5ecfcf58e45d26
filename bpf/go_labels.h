// Copies a goroutine's pprof labels. The runtime never changes a label set once it is in use.
#pragma once

#include "bpf/goroutine.h"

// Both are above the limits on a sample, so that user space sees what it clips, can clip at a
// character boundary, and can keep long keys apart.
#define SONDE_MAX_COPIED_LABELS 64
#define SONDE_MAX_COPIED_TEXT 260
#define SONDE_LABEL_BYTES 16384

enum sonde_labels_state {
  SONDE_LABELS_WHOLE,
  SONDE_LABELS_CLIPPED,  // There were more.
  SONDE_LABELS_UNREADABLE,
};

// Keys and values alternate in `bytes`, each a 16-bit length and that many bytes.
struct sonde_labels {
  __u32 size;
  __u8 bytes[SONDE_LABEL_BYTES];
};

struct sonde_go_string {
  __u64 data;
  __u64 size;
};

// runtime.hmap and runtime.bmap, for a map[string]string.
struct sonde_go_map {
  __u64 count;
  __u8 flags;
  __u8 log2_buckets;
  __u8 unused[6];
  __u64 buckets;
  __u64 old_buckets;  // Half as many, unless the map is being rebuilt at the same size.
};
#define SONDE_GO_MAP_SAME_SIZE 8
#define SONDE_GO_MAP_LIVE_HASH 5  // Lower ones mark empty and evacuated slots.

struct sonde_go_bucket {
  __u8 hashes[8];
  struct sonde_go_string keys[8];
  struct sonde_go_string values[8];
  __u64 overflow;
};

// Too large for BPF's stack, and the verifier need not follow values that are kept elsewhere.
struct sonde_label_scratch {
  __u64 remaining;
  __u64 next;  // The next slice element, or the next chain of buckets.
  __u64 end;   // Of the array of buckets that `next` is in.
  __u32 slot;
  __u32 state;
  struct sonde_go_map map;
  struct sonde_go_bucket bucket;
};

struct sonde_label_reader {
  struct sonde_memory* memory;
  struct sonde_label_scratch* scratch;
  struct sonde_labels* labels;
};

SONDE_INLINE bool sonde_append_text(struct sonde_label_reader* reader,
                                    const struct sonde_go_string* text) {
  __u64 at = reader->labels->size;
  __u64 size = text->size;
  SONDE_KEEP_BOUNDS(size);
  if (size > SONDE_MAX_COPIED_TEXT) size = SONDE_MAX_COPIED_TEXT;
  SONDE_KEEP_BOUNDS(at);
  if (at > SONDE_LABEL_BYTES - 2 - SONDE_MAX_COPIED_TEXT) {
    reader->scratch->state = SONDE_LABELS_CLIPPED;
    return false;
  }
  __u8* into = reader->labels->bytes + at;
  into[0] = (__u8)size;
  into[1] = (__u8)(size >> 8);
  if (size != 0 && !sonde_read(reader->memory, text->data, into + 2, (__u32)size)) return false;
  reader->labels->size = (__u32)(at + 2 + size);
  return true;
}

// Like the loop bodies below, gives non-zero to stop.
SONDE_INLINE long sonde_append_label(struct sonde_label_reader* reader,
                                     const struct sonde_go_string* key,
                                     const struct sonde_go_string* value) {
  const __u32 size = reader->labels->size;
  if (sonde_append_text(reader, key) && sonde_append_text(reader, value)) {
    return --reader->scratch->remaining == 0;
  }
  reader->labels->size = size;
  return 1;
}

static inline long sonde_copy_slice_element(__u32 index, struct sonde_label_reader* reader) {
  struct sonde_label_scratch* scratch = reader->scratch;
  struct sonde_go_string* pair = scratch->bucket.keys;
  (void)index;
  if (!sonde_read(reader->memory, scratch->next, pair, 2 * sizeof *pair)) return 1;
  scratch->next += 2 * sizeof *pair;
  return sonde_append_label(reader, &pair[0], &pair[1]);
}

// Follows the overflow chain, then the array, then the old array of a map that was still growing.
SONDE_INLINE bool sonde_read_next_bucket(struct sonde_label_reader* reader) {
  struct sonde_label_scratch* scratch = reader->scratch;
  __u64 address = scratch->bucket.overflow;
  if (address == 0) {
    if (scratch->next == scratch->end) {
      if (scratch->map.old_buckets == 0) return false;
      __u64 size = sizeof scratch->bucket << (scratch->map.log2_buckets & 31);
      if ((scratch->map.flags & SONDE_GO_MAP_SAME_SIZE) == 0) size /= 2;
      scratch->next = scratch->map.old_buckets;
      scratch->end = scratch->next + size;
      scratch->map.old_buckets = 0;
    }
    address = scratch->next;
    scratch->next += sizeof scratch->bucket;
  }
  return sonde_read(reader->memory, address, &scratch->bucket, sizeof scratch->bucket);
}

static inline long sonde_copy_map_slot(__u32 index, struct sonde_label_reader* reader) {
  const struct sonde_go_bucket* bucket = &reader->scratch->bucket;
  __u64 slot = reader->scratch->slot++;
  (void)index;
  SONDE_KEEP_BOUNDS(slot);
  slot &= 7;
  if (slot == 0 && !sonde_read_next_bucket(reader)) return 1;
  if (bucket->hashes[slot] < SONDE_GO_MAP_LIVE_HASH) return 0;
  return sonde_append_label(reader, &bucket->keys[slot], &bucket->values[slot]);
}

// Fills reader->labels, and gives an enum sonde_labels_state.
SONDE_INLINE int sonde_copy_go_labels(struct sonde_label_reader* reader,
                                      const struct sonde_goroutine* goroutine) {
  struct sonde_label_scratch* scratch = reader->scratch;
  struct sonde_memory* memory = reader->memory;
  struct sonde_go_string header = {0, 0};  // A slice starts like a string.
  __u64 set = 0;
  reader->labels->size = 0;
  if (goroutine->g == 0 || goroutine->layout.labels == SONDE_GO_LABELS_NONE) {
    return SONDE_LABELS_WHOLE;
  }
  if (!sonde_read(memory, goroutine->g + goroutine->layout.g_labels, &set, 8)) {
    return SONDE_LABELS_UNREADABLE;
  }
  if (set == 0) return SONDE_LABELS_WHOLE;

  const bool is_map = goroutine->layout.labels == SONDE_GO_LABELS_MAP;
  if (!is_map) {
    if (!sonde_read(memory, set, &header, sizeof header)) return SONDE_LABELS_UNREADABLE;
    scratch->next = header.data;
  } else {
    if (!sonde_read(memory, set, &header.data, 8)) return SONDE_LABELS_UNREADABLE;
    if (header.data == 0) return SONDE_LABELS_WHOLE;
    if (!sonde_read(memory, header.data, &scratch->map, sizeof scratch->map)) {
      return SONDE_LABELS_UNREADABLE;
    }
    header.size = scratch->map.count;
    scratch->next = scratch->map.buckets;
    scratch->end = scratch->next + (sizeof scratch->bucket << (scratch->map.log2_buckets & 31));
    scratch->slot = 0;
    scratch->bucket.overflow = 0;
  }
  if (header.size == 0) return SONDE_LABELS_WHOLE;

  const bool too_many = header.size > SONDE_MAX_COPIED_LABELS;
  scratch->remaining = too_many ? SONDE_MAX_COPIED_LABELS : header.size;
  scratch->state = SONDE_LABELS_UNREADABLE;
  if (is_map) {
    sonde_loop(16 * SONDE_MAX_COPIED_LABELS, sonde_copy_map_slot, reader);
  } else {
    sonde_loop(SONDE_MAX_COPIED_LABELS, sonde_copy_slice_element, reader);
  }
  if (too_many) return SONDE_LABELS_CLIPPED;
  return scratch->remaining == 0 ? (int)SONDE_LABELS_WHOLE : (int)scratch->state;
}
