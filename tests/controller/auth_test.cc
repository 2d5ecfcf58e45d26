#include <sys/stat.h>

#include "base/file.h"
#include "controller/api/router.h"
#include "controller/api/routes.h"
#include "controller/auth/authority.h"
#include "net/token.h"
#include "tests/controller/rig.h"
#include "tests/support/subprocess.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

// The status that refuses a request from its head, or 0.
int Refusal(Rig& rig, const Route& route, const std::string& token) {
  HttpRequest head{.method = std::string(route.method), .target = std::string(route.path)};
  if (const size_t id = head.target.find("{id}"); id != std::string::npos) {
    head.target.replace(id, 4, "x");
  }
  if (!token.empty()) head.headers = {{"Authorization", "Bearer " + token}};
  const Admission admission = Admit(rig.services, head);
  const auto* response = std::get_if<HttpResponse>(&admission);
  return response == nullptr ? 0 : response->status;
}

TEST_CASE_METHOD(Rig, "every route admits just the roles that it should") {
  const auto issue = [&](Role role) {
    return Must(services.credentials.Issue(role, "", WallNow())).text;
  };
  const ScriptedAgent enrolled(*this, "web");
  const std::string pin(64, 'a');
  const std::string admin = issue(Role::kAdmin);
  const std::vector<std::string> tokens = {"",
                                           FormatToken({NewSecret(), pin}),
                                           admin.substr(0, admin.size() - 1) + "b",
                                           issue(Role::kAgent),
                                           FormatToken({HashSecret("web"), pin}),
                                           issue(Role::kViewer),
                                           issue(Role::kOperator),
                                           admin};
  for (const Route& route : Routes()) {
    std::vector<int> expected = {401, 401, 401, 403, 403, 0, 0, 0};
    if (route.method != "GET") expected = {401, 401, 401, 403, 403, 403, 0, 0};
    if (route.path == "/api/v1/tokens") expected = {401, 401, 401, 403, 403, 403, 403, 0};
    if (route.path == "/api/v1/link") expected = {401, 401, 401, 0, 0, 403, 403, 403};
    if (route.path == "/healthz") expected.assign(tokens.size(), 0);
    std::vector<int> actual(tokens.size());
    for (size_t i = 0; i < tokens.size(); ++i) actual[i] = Refusal(*this, route, tokens[i]);
    INFO(route.method << " " << route.path);
    CHECK(actual == expected);
  }
}

TEST_CASE_METHOD(Rig, "the first tokens are private, written once and stored only as hashes") {
  // As a crash before the token was stored would leave it, but readable by all.
  const std::string path = directory.Write("admin.token", "stale");
  Must(services.credentials.IssueFirstTokens(directory.path(), WallNow()));
  const std::string text = Must(ReadFile(path));
  CHECK(Must(services.credentials.Authenticate(text)).value().role == Role::kAdmin);
  for (const char* name : {"admin.token", "agent.token", "controller.db", "controller.db-wal"}) {
    struct stat file {};
    REQUIRE(stat((directory / name).c_str(), &file) == 0);
    CHECK((file.st_mode & 0777) == 0600);
  }
  const std::string stored =
      Must(ReadFile(directory / "controller.db")) + Must(ReadFile(directory / "controller.db-wal"));
  const std::string secret = Must(ParseToken(text)).secret;
  CHECK(stored.find(HashSecret(secret)) != std::string::npos);
  CHECK(stored.find(secret) == std::string::npos);

  unlink(path.c_str());
  Must(services.credentials.IssueFirstTokens(directory.path(), WallNow()));
  CHECK_FALSE(ReadFile(path).ok());
  CHECK(Must(services.credentials.Authenticate(text)));
}

TEST_CASE("openssl accepts the server's certificate for its hosts and no other") {
  const TemporaryDirectory directory;
  const KeyPair authority = Must(CreateAuthority());
  const KeyPair server =
      Must(IssueServerCertificate(authority, {"localhost", "::1", "a,DNS:other"}, WallNow()));
  CHECK(server.certificate.ends_with(authority.certificate));
  const auto verifies = [&](const std::string& option, const std::string& host) {
    return Run({"openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-CAfile",
                directory.Write("ca.pem", authority.certificate), option, host,
                directory.Write("server.pem", server.certificate)})
               .code == 0;
  };
  CHECK(verifies("-verify_hostname", "localhost"));
  CHECK(verifies("-verify_ip", "::1"));
  CHECK_FALSE(verifies("-verify_hostname", "other"));
}

}  // namespace
}  // namespace sonde
