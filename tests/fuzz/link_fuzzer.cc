// Fuzzes the decoders of what agents and controllers send each other: one message, or a batch.
#include "schema/link_batch.h"
#include "schema/link_message.h"
#include "tests/fuzz/target.h"

namespace sonde {
namespace {

void ReadMessage(std::string_view bytes) {
  const Result<link::Message> message = link::Decode(bytes);
  if (!message) {
    PROMISE(message.error().kind == ErrorKind::kInvalid);
    return;
  }
  if (const auto* chunk = std::get_if<link::Chunk>(&*message)) {
    PROMISE(chunk->size > 0 && chunk->offset <= chunk->size);
    PROMISE(chunk->bytes.size() <= chunk->size - chunk->offset);
    PROMISE(chunk->start <= chunk->end);
  }
  const std::string encoded = link::Encode(*message);
  // An empty table takes 8 bytes on the wire, and its encoding spells out each empty string.
  PROMISE(encoded.size() <= 1024 + 64 * bytes.size());
  if (encoded.size() > link::kMaxMessageBytes) return;
  const Result<link::Message> again = link::Decode(encoded);
  PROMISE(again && *again == *message);
}

void ReadBatch(std::string_view bytes) {
  const Result<link::Batch> batch = link::DecodeBatch(bytes);
  if (!batch) {
    PROMISE(batch.error().kind == ErrorKind::kInvalid);
    return;
  }
  PROMISE(batch->messages.size() <= link::kMaxBatchMessages + 1);
}

}  // namespace
}  // namespace sonde

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes = sonde::AsText({data, size});
  sonde::ReadMessage(bytes);
  sonde::ReadBatch(bytes);
  return 0;
}
