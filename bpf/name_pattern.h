// A glob, compiled so that matching takes a few operations for each byte and never backtracks.
#pragma once

#include "bpf/portable.h"

#define SONDE_MAX_PATTERN_ATOMS 63

// An atom is what matches one byte. Bit n of a state means that n atoms have been matched.
struct sonde_name_pattern {
  __u64 advances[256];  // For each byte, the states that it can lead into.
  __u64 stars;          // The states that any byte preserves.
  __u64 final;
};

// `name` ends at a NUL or after `size` bytes.
SONDE_INLINE bool sonde_name_matches(const volatile struct sonde_name_pattern* pattern,
                                     const char* name, __u32 size) {
  __u64 state = 1;
  for (__u32 i = 0; i < size && name[i] != 0; ++i) {
    state = ((state << 1) & pattern->advances[(__u8)name[i]]) | (state & pattern->stars);
  }
  return (state & pattern->final) != 0;
}
