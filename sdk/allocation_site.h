// A cheap stand-in for an allocation's stack, without unwinding. Two stacks may share one, which
// costs precision and never adds bias. Immutable, so threads may share it.
#pragma once

#include <link.h>
#include <sys/auxv.h>

#include <bit>
#include <cstdint>
#include <span>

#include "sdk/own_stack.h"

namespace sonde {

class AllocationSites {
 public:
  // Finds the executable's code without dl_iterate_phdr, whose lock a fork could inherit.
  AllocationSites() {
    const uintptr_t headers = getauxval(AT_PHDR);
    uintptr_t bias = 0;
    for (const auto& segment :
         std::span(reinterpret_cast<const ElfW(Phdr)*>(headers), getauxval(AT_PHNUM))) {
      if (segment.p_type == PT_PHDR) bias = headers - segment.p_vaddr;
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
      code_start_ = bias + segment.p_vaddr;
      code_size_ = segment.p_memsz;
    }
  }

  // The return address alone would make one site of all the users of a wrapper such as strdup. So
  // it also takes the size, the depth, and nearby words that look like return addresses.
  uint64_t Here(const void* caller, size_t size) const {
    constexpr uintptr_t kScanned = 1024;
    const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
    uint64_t site = reinterpret_cast<uintptr_t>(caller) * 64 + std::bit_width(size) + (frame << 24);
    const uintptr_t end = EndOfNearbyStack(frame, kScanned);
    for (uintptr_t at = frame; at < end; at += sizeof at) {
      const uintptr_t word = *reinterpret_cast<const volatile uintptr_t*>(at);
      if (word - code_start_ < code_size_) site = site * 31 + word;
    }
    return site;
  }

 private:
  uintptr_t code_start_ = 0;
  uintptr_t code_size_ = 0;
};

}  // namespace sonde
