#include "agent/runtimes/go_types.h"

namespace sonde {
namespace {

// abi.Type, with which every descriptor opens.
struct Descriptor {
  uint64_t size;
  uint64_t pointer_bytes;
  uint32_t hash;
  uint8_t flags;
  uint8_t alignment;
  uint8_t field_alignment;
  uint8_t kind_and_flags;
  uint64_t equal;
  uint64_t gc_data;
  uint32_t name;  // From the start of the descriptors.
  uint32_t pointer_type;

  GoKind kind() const { return static_cast<GoKind>(kind_and_flags & 0x1f); }
};

// A type shares the stored name of the pointer to it.
constexpr uint8_t kExtraStarFlag = 2;

constexpr size_t kWord = 8;
constexpr size_t kFieldSize = 3 * kWord;  // The name, the type and the offset.
constexpr size_t kMaxFields = 1024;

std::string_view ReadName(ByteReader reader) {
  reader.Skip(1);  // Flags.
  return AsText(reader.ReadBytes(reader.ReadUleb128()));
}

}  // namespace

std::optional<GoType> GoTypes::Find(std::string_view name) const {
  const Bytes bytes = ByteReader(file_.BytesAt(descriptors_.start))
                          .ReadBytes(descriptors_.end - descriptors_.start);
  for (size_t offset = 0; offset < bytes.size(); offset += kWord) {
    const auto type = ByteReader(bytes, offset).Read<Descriptor>();
    const GoKind kind = type.kind();
    if (type.alignment != kWord || (type.flags & kExtraStarFlag) == 0 ||
        (kind != GoKind::kStruct && kind != GoKind::kMap && kind != GoKind::kSlice)) {
      continue;
    }
    const std::string_view stored = ReadName(ByteReader(bytes, type.name));
    if (stored.starts_with('*') && stored.substr(1) == name) {
      return GoType{descriptors_.start + offset, type.size, kind};
    }
  }
  return std::nullopt;
}

GoType GoTypes::TypeBehind(ElfAddress pointer) const {
  const ElfAddress address = relocations_.PointerAt(pointer);
  if (!descriptors_.Contains(address)) return {};
  const auto type = ByteReader(file_.BytesAt(address)).Read<Descriptor>();
  return {address, type.size, type.kind()};
}

GoType GoTypes::Element(const GoType& type) const {
  if (type.kind != GoKind::kPointer && type.kind != GoKind::kSlice) return {};
  return TypeBehind(type.address + sizeof(Descriptor));
}

std::vector<GoField> GoTypes::Fields(const GoType& type) const {
  if (type.kind != GoKind::kStruct) return {};
  const ElfAddress slice = type.address + sizeof(Descriptor) + kWord;  // After the package's path.
  const auto count = ByteReader(file_.BytesAt(slice), kWord).Read<uint64_t>();
  if (count > kMaxFields) return {};
  std::vector<GoField> fields;
  for (ElfAddress field = relocations_.PointerAt(slice); fields.size() < count;
       field = field + kFieldSize) {
    fields.push_back(
        {.name = ReadName(ByteReader(file_.BytesAt(relocations_.PointerAt(field)))),
         .type = TypeBehind(field + kWord),
         .stored_offset = ByteReader(file_.BytesAt(field), 2 * kWord).Read<uint64_t>()});
  }
  return fields;
}

}  // namespace sonde
