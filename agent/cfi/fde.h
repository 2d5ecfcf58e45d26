// One function's call frame information, with its headers decoded and its instructions untouched.
// A plain value that points into its file.
#pragma once

#include "agent/elf/elf_file.h"

namespace sonde {

// What several FDEs share.
struct Cie {
  Machine machine = Machine::kX86_64;
  uint64_t code_alignment = 1;
  int64_t data_alignment = 1;
  uint64_t return_address_register = 0;
  uint8_t address_encoding = 0;  // DW_EH_PE_
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
  Bytes instructions;
};

struct Fde {
  ElfAddress start;
  ElfAddress end;
  // The caller was interrupted, so its address is exact rather than a return address.
  bool is_signal_frame = false;

  Cie cie;
  Bytes instructions;
  ElfAddress instructions_address;  // The base of relative addresses in `instructions`.
};

}  // namespace sonde
