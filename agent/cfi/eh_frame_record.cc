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

bool ReadCie(const ElfFile& file, ElfAddress address, Cie& cie) {
  ByteReader records(file.BytesAt(address));
  const Bytes record = ReadEhFrameRecord(records);
  ByteReader reader(record);
  if (record.size() > kMaxCieSize || reader.Read<uint32_t>() != 0) return false;
  const auto version = reader.Read<uint8_t>();
  if (version != 1 && version != 3 && version != 4) return false;
  const std::string_view augmentation = reader.ReadCString();
  if (version == 4) reader.Skip(2);  // The sizes of addresses and segment selectors.

  cie.machine = file.machine();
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

std::optional<Fde> ReadFde(const ElfFile& file, ElfAddress address) {
  ByteReader records(file.BytesAt(address));
  const Bytes record = ReadEhFrameRecord(records);
  const ElfAddress origin = address + (records.offset() - record.size());
  ByteReader reader(record);
  Fde fde;
  const auto distance_to_cie = reader.Read<uint32_t>();
  if (distance_to_cie == 0 || !ReadCie(file, origin - distance_to_cie, fde.cie))
    return std::nullopt;

  fde.start = ReadEncodedPointer(reader, fde.cie.address_encoding, origin);
  fde.end = fde.start + ReadEncodedNumber(reader, fde.cie.address_encoding);
  fde.is_signal_frame = fde.cie.is_signal_frame;
  if (fde.cie.has_augmentation_data) reader.Skip(reader.ReadUleb128());
  fde.instructions_address = origin + reader.offset();
  fde.instructions = reader.ReadBytes(reader.remaining());
  if (!reader.ok() || fde.end <= fde.start) return std::nullopt;
  return fde;
}

}  // namespace sonde
