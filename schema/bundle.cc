#include "schema/bundle.h"

#include <unistd.h>
#include <zlib.h>

#include "base/byte_reader.h"
#include "base/file.h"

namespace sonde {
namespace {

constexpr std::string_view kMagic = "SndB";
constexpr uint32_t kVersion = 1;
constexpr size_t kWordBytes = sizeof(uint32_t);
constexpr size_t kPieceBytes = size_t{256} << 10;

std::string Word(uint32_t value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }

uint32_t ValueOf(std::string_view word) { return ByteReader(AsBytes(word)).Read<uint32_t>(); }

// It runs through the whole file, so that a missing or repeated record shows too.
uint32_t Extend(uint32_t checksum, std::string_view bytes) {
  return bytes.empty() ? checksum : crc32_z(checksum, AsBytes(bytes).data(), bytes.size());
}

}  // namespace

Result<BundleWriter> BundleWriter::Start(int fd, BundleHead head) {
  BundleWriter writer(fd);
  head.hello.secret.clear();
  SONDE_TRY(WriteAll(fd, std::string(kMagic) + Word(kVersion)));
  SONDE_TRY(writer.Write(head.secret_hash));
  SONDE_TRY(writer.Write(link::Encode(head.hello)));
  return writer;
}

Status BundleWriter::Write(std::string_view record) {
  // The size has a checksum of its own, or a damaged one would pass for a truncated file.
  std::string bytes = Word(record.size());
  checksum_ = Extend(checksum_, bytes);
  bytes.append(Word(checksum_)).append(record);
  checksum_ = Extend(checksum_, record);
  return WriteAll(fd_, bytes.append(Word(checksum_)));
}

Status BundleWriter::AddWindow(link::Chunk window) {
  const std::string bytes = std::exchange(window.bytes, {});
  for (window.offset = 0; window.offset < bytes.size(); window.offset += kPieceBytes) {
    window.bytes = bytes.substr(window.offset, kPieceBytes);
    SONDE_TRY(Write(link::Encode(window)));
  }
  return {};
}

Status BundleWriter::AddReport(const link::RunReport& report) {
  return Write(link::Encode(report));
}

Result<BundleReader> BundleReader::Open(int fd) {
  BundleReader reader(fd);
  SONDE_ASSIGN(const std::string start, reader.ReadUpTo(kMagic.size() + kWordBytes));
  if (!kMagic.starts_with(start.substr(0, kMagic.size()))) {
    return Fail("it is not a bundle; make one with `sonde spool export`");
  }
  // A shorter start is found truncated by the next read.
  if (start.size() == kMagic.size() + kWordBytes) {
    const uint32_t version = ValueOf(start.substr(kMagic.size()));
    if (version != kVersion) {
      return Fail("the bundle has format {} and this release reads {}; upgrade Sonde", version,
                  kVersion);
    }
  }
  SONDE_ASSIGN(reader.head_.secret_hash, reader.ReadRecord());
  SONDE_ASSIGN(const std::optional<link::Message> first, reader.ReadMessage());
  const auto* hello = first ? std::get_if<link::Hello>(&*first) : nullptr;
  if (hello == nullptr) return reader.Damaged();
  reader.head_.hello = *hello;
  return reader;
}

Error BundleReader::Damaged() const {
  return Fail("the bundle is damaged before byte {}; copy or export it again", offset_);
}

Result<std::string> BundleReader::ReadUpTo(size_t size) {
  std::string bytes(size, '\0');
  size_t got = 0;
  while (got < size) {
    const ssize_t count = read(fd_, bytes.data() + got, size - got);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return FailWithErrno("cannot read it");
    if (count > 0) got += count;
  }
  offset_ += got;
  bytes.resize(got);
  return bytes;
}

Result<std::string> BundleReader::ReadChecked(size_t size) {
  SONDE_ASSIGN(std::string bytes, ReadUpTo(size + kWordBytes));
  if (bytes.size() < size + kWordBytes) {
    return Fail("the bundle is truncated after {} bytes; copy or export it again", offset_);
  }
  const uint32_t expected = ValueOf(bytes.substr(size));
  bytes.resize(size);
  checksum_ = Extend(checksum_, bytes);
  if (checksum_ != expected) return Damaged();
  return bytes;
}

Result<std::string> BundleReader::ReadRecord() {
  SONDE_ASSIGN(const std::string size, ReadChecked(kWordBytes));
  if (ValueOf(size) > link::kMaxMessageBytes) return Damaged();
  return ReadChecked(ValueOf(size));
}

Result<std::optional<link::Message>> BundleReader::ReadMessage() {
  SONDE_ASSIGN(const std::string record, ReadRecord());
  if (record.empty()) {
    SONDE_ASSIGN(const std::string more, ReadUpTo(1));
    if (more.empty()) return std::nullopt;
    return Fail("something follows the end of the bundle; give each bundle a file of its own");
  }
  Result<link::Message> message = link::Decode(record);
  if (!message) return Damaged();
  return std::optional(*std::move(message));
}

Result<std::optional<link::Message>> BundleReader::Next() {
  SONDE_ASSIGN(std::optional<link::Message> message, ReadMessage());
  if (!message || std::holds_alternative<link::RunReport>(*message)) return message;
  auto* window = std::get_if<link::Chunk>(&*message);
  if (window == nullptr || window->offset != 0 || window->size > link::kMaxUploadBytes)
    return Damaged();
  while (window->bytes.size() < window->size) {
    SONDE_ASSIGN(const std::optional<link::Message> next, ReadMessage());
    const auto* piece = next ? std::get_if<link::Chunk>(&*next) : nullptr;
    if (piece == nullptr || piece->id != window->id || piece->size != window->size ||
        piece->offset != window->bytes.size()) {
      return Damaged();
    }
    window->bytes += piece->bytes;
  }
  return message;
}

}  // namespace sonde
