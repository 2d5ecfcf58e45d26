#include "agent/cfi/eh_frame_record.h"

namespace sonde {
namespace {

// The two halves of a DW_EH_PE_ encoding.
constexpr uint8_t kFormatMask = 0x0f;
enum Format : uint8_t {
  kPointer = 0x0,
  kUleb128 = 0x1,
  kUdata2 = 0x2,
  kUdata4 = 0x3,
  kUdata8 = 0x4,
  kSleb128 = 0x9,
  kSdata2 = 0xa,
  kSdata4 = 0xb,
  kSdata8 = 0xc,
};
enum Base : uint8_t { kAbsolute = 0x00, kPcRelative = 0x10 };

// A CIE is decoded and run once for each of its FDEs, so its size multiplies their cost. Compilers
// write about 24 bytes.
constexpr size_t kMaxCieSize = 1024;

constexpr FrameRecord kDamaged = {.is_damaged = true};

uint64_t ReadEncodedNumber(ByteReader& reader, uint8_t encoding) {
  switch (encoding & kFormatMask) {
    case kPointer:
    case kUdata8:
    case kSdata8:
      return reader.Read<uint64_t>();
    case kUleb128:
      return reader.ReadUleb128();
    case kUdata2:
      return reader.Read<uint16_t>();
    case kUdata4:
      return reader.Read<uint32_t>();
    case kSleb128:
      return reader.ReadSleb128();
    case kSdata2:
      return reader.Read<int16_t>();
    case kSdata4:
      return reader.Read<int32_t>();
    default:
      reader.Invalidate();
      return 0;
  }
}

bool ReadAugmentation(std::string_view letters, ByteReader data, Cie& cie) {
  for (const char letter : letters) {
    switch (letter) {
      case 'R':
        cie.address_encoding = data.Read<uint8_t>();
        break;
      case 'S':
        cie.is_signal_frame = true;
        break;
      case 'P':  // The personality routine.
        ReadEncodedNumber(data, data.Read<uint8_t>());
        break;
      case 'L':  // The encoding of exception tables.
        data.Skip(1);
        break;
      case 'B':  // arm64: the key that signs return addresses.
      case 'G':  // arm64: tagged stack memory.
        break;
      default:
        return false;
    }
  }
  return data.ok();
}

// `reader` is just past the CIE's id.
bool ReadCie(ByteReader reader, Machine machine, Cie& cie) {
  if (reader.remaining() > kMaxCieSize) return false;
  const auto version = reader.Read<uint8_t>();
  if (version != 1 && version != 3 && version != 4) return false;
  const std::string_view augmentation = reader.ReadCString();
  if (version == 4) reader.Skip(2);  // The sizes of addresses and segment selectors.

  cie.machine = machine;
  cie.code_alignment = reader.ReadUleb128();
  cie.data_alignment = reader.ReadSleb128();
  cie.return_address_register = version == 1 ? reader.Read<uint8_t>() : reader.ReadUleb128();
  if (!augmentation.empty()) {
    cie.has_augmentation_data = true;
    const ByteReader data(reader.ReadBytes(reader.ReadUleb128()));
    if (augmentation[0] != 'z' || !ReadAugmentation(augmentation.substr(1), data, cie))
      return false;
  }
  cie.instructions = reader.ReadBytes(reader.remaining());
  return reader.ok();
}

// `reader` is just past the pointer to the CIE, and `origin` is the address of its first byte.
FrameRecord ReadFde(ByteReader reader, ElfAddress origin, ByteReader cie, Machine machine) {
  Fde fde;
  if (!ReadCie(cie, machine, fde.cie)) return kDamaged;
  fde.start = ReadEncodedPointer(reader, fde.cie.address_encoding, origin);
  fde.end = fde.start + ReadEncodedNumber(reader, fde.cie.address_encoding);
  // Linkers give discarded functions a start such as -1.
  if (fde.end < fde.start) fde.end = fde.start;
  fde.is_signal_frame = fde.cie.is_signal_frame;
  if (fde.cie.has_augmentation_data) reader.Skip(reader.ReadUleb128());
  fde.instructions_address = origin + reader.offset();
  fde.instructions = reader.ReadBytes(reader.remaining());
  return reader.ok() ? FrameRecord{fde} : kDamaged;
}

struct DebugFrameRecord {
  ByteReader rest;
  std::optional<uint64_t> cie_offset;  // Empty in a CIE.
};

// Unlike in .eh_frame, a record with a 64-bit length has a 64-bit id.
DebugFrameRecord OpenDebugFrameRecord(ByteReader& records) {
  const bool is_wide = ByteReader(records).Read<uint32_t>() == UINT32_MAX;
  ByteReader reader(ReadEhFrameRecord(records));
  const uint64_t id = is_wide ? reader.Read<uint64_t>() : reader.Read<uint32_t>();
  if (id == (is_wide ? UINT64_MAX : UINT32_MAX)) return {reader};
  return {reader, id};
}

}  // namespace

ElfAddress ReadEncodedPointer(ByteReader& reader, uint8_t encoding, ElfAddress origin) {
  const ElfAddress own_address = origin + reader.offset();
  const uint64_t number = ReadEncodedNumber(reader, encoding);
  const int base = encoding & ~kFormatMask;
  if (base == kPcRelative) return own_address + number;
  if (base != kAbsolute) reader.Invalidate();
  return {number};
}

Bytes ReadEhFrameRecord(ByteReader& reader) {
  const auto size = reader.Read<uint32_t>();
  return reader.ReadBytes(size == UINT32_MAX ? reader.Read<uint64_t>() : size);
}

FrameRecord DecodeEhFrameRecord(const ElfFile& file, ElfAddress address) {
  ByteReader records(file.BytesAt(address));
  const Bytes record = ReadEhFrameRecord(records);
  const ElfAddress origin = address + (records.offset() - record.size());
  ByteReader reader(record);
  const auto distance_to_cie = reader.Read<uint32_t>();
  if (distance_to_cie == 0) return {.is_damaged = !records.ok()};

  ByteReader cies(file.BytesAt(origin - distance_to_cie));
  ByteReader cie(ReadEhFrameRecord(cies));
  if (cie.Read<uint32_t>() != 0) return kDamaged;
  return ReadFde(reader, origin, cie, file.machine());
}

FrameRecord DecodeDebugFrameRecord(Machine machine, Bytes section, uint64_t offset) {
  ByteReader records(section, offset);
  const DebugFrameRecord record = OpenDebugFrameRecord(records);
  if (!record.rest.ok() || !record.cie_offset) return {.is_damaged = !records.ok()};

  ByteReader cies(section, *record.cie_offset);
  const DebugFrameRecord cie = OpenDebugFrameRecord(cies);
  if (cie.cie_offset) return kDamaged;
  return ReadFde(record.rest, {}, cie.rest, machine);  // Its addresses are absolute.
}

}  // namespace sonde
