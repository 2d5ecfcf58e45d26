#include "net/token.h"

#include <openssl/sha.h>

#include <array>

#include "base/byte_reader.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr std::string_view kFormat = "sonde1";
constexpr size_t kPartBytes = 32;
constexpr size_t kMaxFileBytes = 4096;

}  // namespace

std::string NewSecret() { return ToHex(RandomBytes(kPartBytes)); }

bool IsSecret(std::string_view text) {
  return text.size() == 2 * kPartBytes &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string HashSecret(std::string_view secret) {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  // Going on with a digest of zeros would make every secret the same.
  if (SHA256(AsBytes(secret).data(), secret.size(), digest.data()) == nullptr) {
    throw std::bad_alloc();
  }
  return ToHex(AsText(digest));
}

std::string FormatToken(const Token& token) {
  return fmt::format("{}_{}_{}", kFormat, token.secret, token.pin);
}

Result<Token> ParseToken(std::string_view text) {
  const std::vector<std::string_view> parts = Split(Trim(text), '_');
  if (parts.size() != 3 || parts[0] != kFormat || !IsSecret(parts[1]) || !IsSecret(parts[2])) {
    return Fail(ErrorKind::kInvalid,
                "the token is malformed; copy all of it, from \"{}_\" to the end of the line",
                kFormat);
  }
  return Token{.secret = std::string(parts[1]), .pin = std::string(parts[2])};
}

Result<std::string> ReadTokenFile(const std::string& path) {
  Result<std::string> text = ReadFile(path, kMaxFileBytes);
  if (!text && Trim(path).starts_with(fmt::format("{}_", kFormat))) {
    return Fail(ErrorKind::kInvalid,
                "--token-file takes a file's name, and --token the token itself");
  }
  return std::move(text).Within("--token-file");
}

}  // namespace sonde
