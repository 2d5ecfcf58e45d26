// Decodes the records of .eh_frame, as the Linux Standard Base describes them, and those of
// .debug_frame, from section 6.4.1 of DWARF 5. Any thread may call these.
#pragma once

#include <optional>

#include "agent/cfi/fde.h"

namespace sonde {

// Reads a pointer in a DW_EH_PE_ encoding. `origin` is the address of the reader's first byte. An
// encoding that is neither absolute nor relative to itself invalidates the reader.
ElfAddress ReadEncodedPointer(ByteReader& reader, uint8_t encoding, ElfAddress origin);

// Steps over one record, and returns what follows its length.
Bytes ReadEhFrameRecord(ByteReader& reader);

// A CIE and a terminator have no FDE and are not damaged.
struct FrameRecord {
  std::optional<Fde> fde;  // May cover no code.
  bool is_damaged = false;
};

FrameRecord DecodeEhFrameRecord(const ElfFile& file, ElfAddress address);
FrameRecord DecodeDebugFrameRecord(Machine machine, Bytes section, uint64_t offset);

}  // namespace sonde
