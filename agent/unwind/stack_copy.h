// The parts of a thread's memory that were copied when it was sampled.
#pragma once

#include <vector>

#include "base/byte_reader.h"
#include "bpf/portable.h"

namespace sonde {

class StackCopy final : public sonde_memory {
 public:
  void Add(uint64_t address, Bytes bytes);
  bool Read(__u64 address, void* into, size_t size) const override;

 private:
  struct Segment {
    uint64_t address = 0;
    size_t offset = 0;  // In `bytes_`.
    size_t size = 0;
  };

  std::vector<Segment> segments_;
  std::vector<uint8_t> bytes_;
};

}  // namespace sonde
