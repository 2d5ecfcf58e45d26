#include "schema/compression.h"

#include <zstd.h>

#include <algorithm>
#include <memory>

namespace sonde {
namespace {

// Higher levels gain 3 to 9% on profiles, for several times the agent's memory and time.
constexpr int kLevel = 6;
constexpr size_t kFirstBlock = size_t{1} << 20;

}  // namespace

Result<std::string> Compress(std::string_view bytes) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  if (!context) return Fail("cannot compress: out of memory");
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kLevel);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compress2(context.get(), frame.data(), frame.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size)) return Fail("cannot compress: {}", ZSTD_getErrorName(size));
  frame.resize(size);
  frame.shrink_to_fit();
  return frame;
}

Result<std::string> Decompress(std::string_view frame, size_t limit) {
  const unsigned long long stated = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (stated == ZSTD_CONTENTSIZE_ERROR || stated == ZSTD_CONTENTSIZE_UNKNOWN) {
    return Fail(ErrorKind::kInvalid, "the compressed data has no valid header");
  }
  if (stated > limit) {
    return Fail(ErrorKind::kLimit, "{} bytes once decompressed is past the limit of {}", stated,
                limit);
  }
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  if (!context) return Fail("cannot decompress: out of memory");

  std::string bytes;
  ZSTD_inBuffer input{frame.data(), frame.size(), 0};
  ZSTD_outBuffer output{};
  while (true) {
    if (output.pos == bytes.size()) {
      bytes.resize(std::min<size_t>(stated, std::max(kFirstBlock, 2 * bytes.size())));
      output = {bytes.data(), bytes.size(), output.pos};
    }
    const size_t before = input.pos + output.pos;
    const size_t left = ZSTD_decompressStream(context.get(), &output, &input);
    if (left == 0) break;
    if (ZSTD_isError(left)) {
      return Fail(ErrorKind::kInvalid, "the compressed data is damaged ({})",
                  ZSTD_getErrorName(left));
    }
    if (input.pos + output.pos == before) {
      return Fail(ErrorKind::kInvalid, "the compressed data is {}",
                  input.pos == input.size ? "cut short" : "larger than it states");
    }
  }
  if (input.pos != input.size || output.pos != stated) {
    return Fail(ErrorKind::kInvalid, "other bytes follow the compressed data");
  }
  return bytes;
}

}  // namespace sonde
