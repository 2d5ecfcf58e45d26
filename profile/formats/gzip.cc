#include "profile/formats/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/byte_reader.h"

namespace sonde {
namespace {

constexpr int kGzipWindow = 15 + 16;

class Inflater {
 public:
  explicit Inflater(ByteSource& source)
      : source_(source), code_(inflateInit2(&stream_, kGzipWindow)) {}
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  Result<size_t> Pull(std::span<char> room) {
    stream_.next_out = reinterpret_cast<uint8_t*>(room.data());
    stream_.avail_out = room.size();
    while (stream_.avail_out == room.size()) {
      if (code_ == Z_STREAM_END) {
        SONDE_ASSIGN(const bool more, FindNextMember());
        if (!more) break;
        code_ = inflateReset(&stream_);
      }
      if (code_ == Z_OK) SONDE_TRY(Inflate());
      if (code_ == Z_MEM_ERROR) return Fail("cannot decompress: out of memory");
      if (code_ == Z_BUF_ERROR) {
        return Fail(ErrorKind::kInvalid,
                    "it is gzipped and cut short after {} bytes; copy or record it again",
                    source_.offset());
      }
      if (code_ != Z_OK && code_ != Z_STREAM_END) {
        return Fail(ErrorKind::kInvalid, "it is gzipped and damaged ({}); copy it again as binary",
                    stream_.msg != nullptr ? stream_.msg : "bad data");
      }
    }
    return room.size() - stream_.avail_out;
  }

 private:
  Status Inflate() {
    SONDE_ASSIGN(const std::string_view ready, source_.Peek());
    const size_t offered = std::min<size_t>(ready.size(), INT32_MAX);
    stream_.next_in = AsBytes(ready).data();
    stream_.avail_in = offered;
    code_ = inflate(&stream_, Z_NO_FLUSH);
    source_.Skip(offered - stream_.avail_in);
    return {};
  }

  Result<bool> FindNextMember() {
    SONDE_ASSIGN(const std::string_view ready, source_.Peek(2));
    if (ready.empty() || IsGzipped(ready)) return !ready.empty();
    return Fail(ErrorKind::kInvalid,
                "other bytes follow its gzipped content, from byte {}; cut them off, or gunzip it",
                source_.offset());
  }

  ByteSource& source_;
  z_stream stream_{};
  int code_;
};

}  // namespace

Result<std::string> Gzip(std::string_view bytes) {
  constexpr int kMemoryLevel = 8;
  if (bytes.size() > INT32_MAX) {
    return Fail(ErrorKind::kLimit, "the pprof file would pass 2 GiB; keep fewer nodes");
  }
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    return Fail("cannot compress: out of memory");
  }
  stream.next_in = AsBytes(bytes).data();
  stream.avail_in = bytes.size();
  std::string compressed;
  std::array<uint8_t, 16384> block;
  int code = Z_OK;
  while (code == Z_OK) {
    stream.next_out = block.data();
    stream.avail_out = block.size();
    code = deflate(&stream, Z_FINISH);
    compressed += AsText({block.data(), block.size() - stream.avail_out});
  }
  deflateEnd(&stream);
  if (code != Z_STREAM_END) return Fail("cannot compress: zlib error {}", code);
  return compressed;
}

ByteSource Gunzipped(ByteSource& source) {
  return ByteSource([inflater = std::make_shared<Inflater>(source)](std::span<char> room) {
    return inflater->Pull(room);
  });
}

}  // namespace sonde
