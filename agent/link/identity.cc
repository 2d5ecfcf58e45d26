#include "agent/link/identity.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

namespace sonde {
namespace {

// The file is this line, the token, and "enrolled" or "new". Later releases may add lines.
constexpr std::string_view kHeading = "sonde agent identity 1";
constexpr size_t kMaxFileBytes = 4096;

Result<Identity> ReadIdentity(const std::string& path) {
  SONDE_ASSIGN(const std::string text, ReadFile(path, kMaxFileBytes));
  const std::vector<std::string_view> lines = Split(text, '\n');
  if (lines.size() >= 3 && lines[0] == kHeading && (lines[2] == "enrolled" || lines[2] == "new")) {
    if (const auto token = ParseToken(lines[1])) return Identity{*token, lines[2] == "enrolled"};
  }
  return Fail(
      "{} is damaged or from a later release; restore it, or remove it to enrol as a new "
      "agent",
      path);
}

}  // namespace

Result<Identity> LoadIdentity(const std::string& path, const std::optional<Token>& join) {
  Identity identity;
  if (access(path.c_str(), F_OK) == 0 || errno != ENOENT) {
    SONDE_ASSIGN(identity, ReadIdentity(path));
  }
  if (!join) {
    if (identity.enrolled) return identity;
    return Fail(ErrorKind::kInvalid,
                "this agent is not enrolled yet; pass the controller's agent.token with --token, "
                "--token-file or SONDE_AGENT_TOKEN");
  }
  if (join->pin == identity.token.pin) return identity;
  if (identity.enrolled) {
    return Fail(ErrorKind::kConflict,
                "the pin in the token is not that of the controller that this agent is enrolled "
                "with; to move it to another controller, give it an empty --data folder");
  }
  // A secret that one controller may have seen is not shown to another.
  identity.token = {.secret = NewSecret(), .pin = join->pin};
  SONDE_TRY(StoreIdentity(path, identity));
  return identity;
}

Status StoreIdentity(const std::string& path, const Identity& identity) {
  if (path.empty()) return {};
  const std::string text = fmt::format("{}\n{}\n{}\n", kHeading, FormatToken(identity.token),
                                       identity.enrolled ? "enrolled" : "new");
  return WriteFileAtomically(path, text, 0600);
}

}  // namespace sonde
