// The routes that manage credentials.
#include "controller/api/json_reading.h"
#include "controller/api/json_writing.h"
#include "controller/api/routes.h"
#include "controller/auth/credentials.h"

namespace sonde {
namespace {

namespace json = boost::json;

constexpr size_t kMaxTokenNameSize = 255;

struct TokenRequest {
  Role role = Role::kViewer;
  std::string name;
};

const std::vector<Parameter>& TokenFields() {
  static const std::vector<Parameter> kFields = {
      {"role", "string", "agent, viewer, operator or admin"},
      {"name", "string", "Whom or what it is for"}};
  return kFields;
}

Result<TokenRequest> ParseTokenRequest(std::string_view body) {
  SONDE_ASSIGN(const json::object object, ParseObject(body, TokenFields()));
  const std::optional<Role> role = ParseRole(TextOf(object, "role").value_or(""));
  if (!role) return Fail(ErrorKind::kInvalid, "\"role\" must be agent, viewer, operator or admin");
  TokenRequest request{*role, TextOf(object, "name").value_or("")};
  if (request.name.size() > kMaxTokenNameSize) {
    return Fail(ErrorKind::kInvalid, "\"name\" can have at most {} bytes", kMaxTokenNameSize);
  }
  return request;
}

std::string TokenJson(const IssuedToken& token) {
  return JsonLine({{"id", token.record.id},
                   {"role", NameOf(token.record.role)},
                   {"name", token.record.name},
                   {"created", FormatTime(token.record.created)},
                   {"token", token.text}});
}

Status PostToken(const Call& call) {
  SONDE_ASSIGN(TokenRequest request, ParseTokenRequest(call.request.body));
  SONDE_ASSIGN(
      const IssuedToken token,
      call.services.credentials.Issue(request.role, std::move(request.name), call.services.now()));
  return call.Answer(201, TokenJson(token));
}

}  // namespace

std::vector<Route> TokenRoutes() {
  return {
      {.method = "POST",
       .path = "/api/v1/tokens",
       .role = Role::kAdmin,
       .handle = PostToken,
       .success = 201,
       .summary = "Creates a token",
       .body = TokenFields(),
       .audit = "token.create"},
  };
}

}  // namespace sonde
