// The text of a credential: "sonde1_SECRET_PIN", each part 64 hexadecimal digits. All of it goes
// after "Bearer". The pin tells the holder which controller to trust; only the secret proves
// anything, so a server looks a token up by HashSecret(token.secret).
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace sonde {

struct Token {
  std::string secret;  // In hexadecimal, as from NewSecret.
  std::string pin;     // In hexadecimal, as from PinOfCertificate.
};

std::string NewSecret();
bool IsSecret(std::string_view text);

// SHA-256 in hexadecimal. Secrets are random, so they need neither salt nor stretching.
std::string HashSecret(std::string_view secret);

std::string FormatToken(const Token& token);

// Ignores space around `text`. An error is kInvalid and never quotes `text`.
Result<Token> ParseToken(std::string_view text);

// The text of a --token-file. A token that was given in place of the path is not quoted.
Result<std::string> ReadTokenFile(const std::string& path);

}  // namespace sonde
