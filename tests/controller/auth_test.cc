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

TEST_CASE_METHOD(Rig, "the first tokens are private, written once and stored only as hashes") {
  // As a crash before the token was stored would leave it, but readable by all.
  const std::string path = directory.Write("admin.token", "stale");
  Must(services.credentials.IssueFirstTokens(directory.path(), WallNow()));
  const std::string text = Must(ReadFile(path));
  CHECK(Must(services.credentials.Authenticate(text, WallNow())).caller.role == Role::kAdmin);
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
  CHECK(Must(services.credentials.Authenticate(text, WallNow())).caller.role == Role::kAdmin);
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
