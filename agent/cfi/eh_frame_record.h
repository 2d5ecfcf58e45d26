// Decodes the records of .eh_frame, as the Linux Standard Base describes them. Any thread may call
// these.
#pragma once

#include <optional>

#include "agent/cfi/fde.h"

namespace sonde {

// Reads a pointer in a DW_EH_PE_ encoding. `origin` is the address of the reader's first byte. An
// encoding that is neither absolute nor relative to itself invalidates the reader.
ElfAddress ReadEncodedPointer(ByteReader& reader, uint8_t encoding, ElfAddress origin);

// Steps over one record, and returns what follows its length.
Bytes ReadEhFrameRecord(ByteReader& reader);

// Empty if the record at `address` is a CIE, is damaged, or covers no code.
std::optional<Fde> ReadFde(const ElfFile& file, ElfAddress address);

}  // namespace sonde
