#include "controller/api/token_json.h"

#include "controller/api/json_writing.h"
#include "controller/auth/credentials.h"

namespace sonde {
namespace {

std::string_view StateOf(const TokenRecord& token, WallTime now) {
  if (token.revoked) return "revoked";
  if (Lapse(token, now)) return "expired";
  return token.uses >= token.limits.max_uses.value_or(INT64_MAX) ? "used up" : "active";
}

}  // namespace

boost::json::object TokenObject(const TokenRecord& token, WallTime now) {
  return {{"id", token.id},
          {"role", NameOf(token.role)},
          {"name", token.name},
          {"state", StateOf(token, now)},
          {"created", FormatTime(token.created)},
          {"expires", TimeOrNull(token.limits.expires)},
          {"revoked", TimeOrNull(token.revoked)},
          {"last_used", TimeOrNull(token.last_used)},
          {"uses", token.uses},
          {"max_uses", OrNull(token.limits.max_uses)},
          {"labels", ObjectOf(token.limits.labels)}};
}

}  // namespace sonde
