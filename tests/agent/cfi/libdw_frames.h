// libdw's reading of a file's call frame information, against which ours is tested. Failures throw.
#pragma once

#include <elfutils/libdw.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/cfi/rows.h"
#include "base/unique_fd.h"

namespace sonde {

// The registers and the memory of a thread that does not exist.
struct SyntheticThread {
  uint64_t pc = 0;

  uint64_t Register(uint64_t number) const;
  // Differs from address to address, and lies above every register.
  static uint64_t Word(uint64_t address);
};

class LibdwFrame {
 public:
  explicit LibdwFrame(Dwarf_Frame* frame) : frame_(frame, &std::free) {}

  bool is_signal_frame() const;

  // Whether every rule is the same, down to the operands of expressions.
  bool Equals(const CfiRow& row) const;

  // The caller's value of a register. Empty when it is undefined.
  std::optional<uint64_t> Recover(int number, const SyntheticThread& thread) const;

 private:
  bool RuleEquals(const RegisterRule& rule, int number) const;
  std::span<const Dwarf_Op> Cfa() const;

  std::unique_ptr<Dwarf_Frame, decltype(&std::free)> frame_;
};

class LibdwFrames {
 public:
  explicit LibdwFrames(const std::string& path);

  std::optional<LibdwFrame> At(ElfAddress address) const;

 private:
  UniqueFd fd_;
  std::unique_ptr<Elf, decltype(&elf_end)> elf_;
  std::unique_ptr<Dwarf_CFI, decltype(&dwarf_cfi_end)> cfi_;
};

}  // namespace sonde
