#include "schema/link_batch.h"

#include "base/byte_reader.h"
#include "base/text.h"

namespace sonde::link {
namespace {

constexpr std::string_view kMagic = "SndI";
constexpr uint32_t kBatchVersion = 1;
constexpr size_t kHashSize = 64;

void AppendNumber(size_t number, std::string& bytes) {
  for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(number >> shift);
}

void AppendPiece(std::string_view piece, std::string& bytes) {
  AppendNumber(piece.size(), bytes);
  bytes += piece;
}

std::string_view ReadPiece(ByteReader& reader) {
  return AsText(reader.ReadBytes(reader.Read<uint32_t>()));
}

}  // namespace

std::string EncodeBatch(const Batch& batch) {
  std::string bytes(kMagic);
  AppendNumber(kBatchVersion, bytes);
  AppendPiece(batch.secret_hash, bytes);
  for (const Message& message : batch.messages) AppendPiece(Encode(message), bytes);
  return bytes;
}

Result<Batch> DecodeBatch(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) {
    return Fail(ErrorKind::kInvalid, "this is not a batch of messages; use `sonde spool import`");
  }
  ByteReader reader(AsBytes(bytes), kMagic.size());
  if (const auto version = reader.Read<uint32_t>(); version != kBatchVersion) {
    return Fail(ErrorKind::kInvalid, "the batch has version {}, and this release reads version {}",
                version, kBatchVersion);
  }
  Batch batch{.secret_hash = std::string(ReadPiece(reader))};
  if (batch.secret_hash.size() != kHashSize || !FromHex(batch.secret_hash)) {
    return Fail(ErrorKind::kInvalid, "the batch lacks the hash of an agent's secret");
  }
  while (!reader.empty()) {
    if (batch.messages.size() > kMaxBatchMessages) {
      return Fail(ErrorKind::kInvalid, "a batch can have at most {} messages", kMaxBatchMessages);
    }
    const std::string piece(ReadPiece(reader));  // A copy, which is aligned.
    if (!reader.ok()) return Fail(ErrorKind::kInvalid, "the batch is cut short");
    SONDE_ASSIGN(Message message, Decode(piece));
    batch.messages.push_back(std::move(message));
  }
  if (batch.messages.empty() || !std::holds_alternative<Hello>(batch.messages.front())) {
    return Fail(ErrorKind::kInvalid, "a batch must start with a Hello");
  }
  return batch;
}

}  // namespace sonde::link
