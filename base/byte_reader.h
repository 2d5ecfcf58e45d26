// The one reader for untrusted bytes. Little-endian, like every machine that Sonde runs on.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace sonde {

using Bytes = std::span<const uint8_t>;

inline Bytes AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// A read past the end yields zero, moves to the end and clears ok() for good. So a parser may read
// a whole record and check once, and a loop on !empty() that reads anything always ends.
class ByteReader {
 public:
  ByteReader() = default;
  explicit ByteReader(Bytes bytes) : bytes_(bytes) {}
  ByteReader(Bytes bytes, uint64_t offset) : bytes_(bytes) { Seek(offset); }

  bool ok() const { return ok_; }
  bool empty() const { return remaining() == 0; }
  size_t offset() const { return offset_; }
  size_t remaining() const { return bytes_.size() - offset_; }

  void Seek(uint64_t offset) {
    if (!ok_ || offset > bytes_.size()) return Invalidate();
    offset_ = offset;
  }

  void Skip(uint64_t size) { ReadBytes(size); }

  Bytes ReadBytes(uint64_t size) {
    if (size > remaining()) {
      Invalidate();
      return {};
    }
    offset_ += size;
    return bytes_.subspan(offset_ - size, size);
  }

  template <typename T>
  T Read() {
    static_assert(std::is_trivially_copyable_v<T>);
    T value{};
    const Bytes bytes = ReadBytes(sizeof value);
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  uint64_t ReadUleb128() { return ReadLeb128(false); }
  int64_t ReadSleb128() { return static_cast<int64_t>(ReadLeb128(true)); }

  // Up to the next NUL, which is consumed and must exist.
  std::string_view ReadCString() {
    const std::string_view rest = AsText(bytes_.subspan(offset_));
    const size_t size = rest.find('\0');
    if (size == std::string_view::npos) {
      Invalidate();
      return {};
    }
    offset_ += size + 1;
    return rest.substr(0, size);
  }

  // For a parser that finds well-bounded nonsense.
  void Invalidate() {
    ok_ = false;
    offset_ = bytes_.size();
  }

 private:
  uint64_t ReadLeb128(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !empty(); shift += 7) {
      const uint8_t byte = bytes_[offset_++];
      value |= uint64_t{byte & 0x7fU} << shift;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0 && shift + 7 < 64) value |= ~uint64_t{0} << (shift + 7);
      return value;
    }
    Invalidate();
    return 0;
  }

  Bytes bytes_;
  size_t offset_ = 0;
  bool ok_ = true;
};

}  // namespace sonde
