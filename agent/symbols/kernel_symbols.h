// Names kernel addresses from /proc/kallsyms, which takes the kernel tens of milliseconds to print.
// So it is read at most once per batch, and only the symbols that were hit are remembered. For one
// thread at a time; keep one for a recording and no longer, as modules come and go.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"

namespace sonde {

struct KernelSymbol {
  std::string name;    // Empty when no function holds the address.
  std::string module;  // Such as "ext4" or "bpf"; empty for the kernel itself.
};

class KernelSymbols {
 public:
  explicit KernelSymbols(std::string path = "/proc/kallsyms") : path_(std::move(path)) {}

  // One symbol per address. kDenied, with the remedy, when the kernel hides its addresses.
  Result<std::vector<KernelSymbol>> Symbolize(std::span<const uint64_t> addresses);

 private:
  struct Extent {
    uint64_t last = 0;
    KernelSymbol symbol;
  };

  const KernelSymbol* Find(uint64_t address) const;
  Status Learn(const std::vector<uint64_t>& sorted_addresses);

  std::string path_;
  std::map<uint64_t, Extent> known_;  // By start.
};

}  // namespace sonde
