// Finds the return address of interrupted code by reading on to its return, or to its prologue.
// This covers the places where the frame pointer is still, or again, the caller's: before a
// prologue, after an epilogue, and in a function with no frame. Any thread may call it.
#pragma once

#include <optional>

#include "agent/elf/elf_file.h"
#include "bpf/rule.h"

namespace sonde {

// SONDE_RULE_SP or SONDE_RULE_FP. Empty when a call comes first, or an instruction that it does not
// know, or one that does more to sp or fp than prologues and epilogues do.
std::optional<sonde_rule> RuleFromCodeAhead(const ElfFile& file, ElfAddress address);

}  // namespace sonde
