#include "agent/samplers/name_pattern.h"

#include <fnmatch.h>

#include <array>
#include <string>

#include "base/text.h"

namespace sonde {
namespace {

// The length of the atom that starts `glob`.
size_t AtomSize(std::string_view glob) {
  if (glob[0] == '\\' && glob.size() > 1) return 2;
  if (glob[0] != '[') return 1;
  // A bracket that comes first in a set, or that ends a class such as [:digit:], does not close it.
  const size_t first = glob.starts_with("[!") || glob.starts_with("[^") ? 2 : 1;
  for (size_t i = first; i < glob.size(); ++i) {
    if (glob[i] == ']' && i > first) return i + 1;
    if (!glob.substr(i).starts_with("[:")) continue;
    if (const size_t end = glob.find(":]", i); end != std::string_view::npos) i = end + 1;
  }
  return 1;
}

}  // namespace

Result<sonde_name_pattern> CompileNamePattern(std::string_view glob) {
  if (glob.empty() || glob.find('\0') != std::string_view::npos) {
    return Fail(ErrorKind::kInvalid, "{} is not a pattern for a name", Quote(glob));
  }
  sonde_name_pattern pattern{.final = 1};
  for (std::string_view rest = glob; !rest.empty();) {
    const std::string atom(rest.substr(0, AtomSize(rest)));
    rest.remove_prefix(atom.size());
    if (atom == "*") {
      pattern.stars |= pattern.final;
      continue;
    }
    pattern.final <<= 1;
    if (pattern.final == 0) {
      return Fail(ErrorKind::kInvalid,
                  "the pattern {} is over the limit of {} bytes; shorten it with *", Quote(glob),
                  SONDE_MAX_PATTERN_ATOMS);
    }
    for (int byte = 1; byte < 256; ++byte) {
      const std::array<char, 2> name = {static_cast<char>(byte), 0};
      if (fnmatch(atom.c_str(), name.data(), 0) == 0) pattern.advances[byte] |= pattern.final;
    }
  }
  return pattern;
}

}  // namespace sonde
