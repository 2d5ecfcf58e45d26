// Tokens, revocation, certificates and the audit log, with the real programs.
#include <boost/json/parse.hpp>
#include <csignal>

#include "base/file.h"
#include "base/text.h"
#include "net/token.h"
#include "tests/e2e/fleet.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

struct NewToken {
  std::string id;
  std::string text;
};

NewToken Create(const Fleet& fleet, Arguments options) {
  options.insert(options.begin(), {"token", "create", "--json"});
  const Outcome created = fleet.Sonde(options);
  INFO(created.err);
  REQUIRE(created.code == 0);
  const boost::json::value token = boost::json::parse(created.out);
  return {TextAt(token, "/id"), TextAt(token, "/token")};
}

// What a process that has to give up says.
std::string LastWords(Subprocess& process) {
  REQUIRE(WaitUntil([&] { return !process.Running(); }));
  const Outcome outcome = process.Wait();
  CHECK(outcome.code == 1);
  return outcome.err;
}

// The fingerprint of what the controller shows to openssl, as the API would write it.
std::string ServedFingerprint(const Fleet& fleet) {
  const std::string shown =
      Run({"openssl", "s_client", "-connect", fmt::format("127.0.0.1:{}", fleet.port())}).out;
  const std::string der = OutputOf({"openssl", "x509", "-outform", "der"}, {.input = shown});
  return OutputOf({"sha256sum"}, {.input = der}).substr(0, 64);
}

// A certificate that signs itself, in NAME.pem and NAME.key.
void MakeCertificate(const TemporaryDirectory& folder, const std::string& name) {
  OutputOf({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-days", "30", "-subj", "/CN=" + name, "-addext",
            "subjectAltName=IP:127.0.0.1", "-keyout", folder / (name + ".key"), "-out",
            folder / (name + ".pem")});
}

TEST_CASE_METHOD(Fleet, "a token is listed without its secret, and stops when revoked or expired") {
  const NewToken token =
      Create(*this, {"--role", "viewer", "--name", "dashboard", "--expires", "30d"});
  CHECK(TextAt(Call({.path = "/whoami", .token = token.text}).Json(), "/name") == "dashboard");
  const std::string table = Sonde({"token", "list"}).out;
  CHECK_THAT(table, Has(token.id) && Has("dashboard"));
  const std::string listed = Sonde({"token", "list", "--json"}).out;
  const std::string secret = Must(ParseToken(token.text)).secret;
  CHECK_THAT(table + listed, !Has(secret) && !Has(HashSecret(secret)));
  CHECK(boost::json::parse(listed).at_pointer("/tokens/2/last_used").is_string());
  CHECK(TextAt(Get("/tokens?limit=1&cursor=" + TextAt(Get("/tokens?limit=2"), "/next")),
               "/tokens/0/id") == token.id);

  CHECK(Sonde({"token", "revoke", token.id}).code == 0);
  CHECK_THAT(SondeAs(token.text, {"agents"}).err, Has("revoked at"));
  const NewToken brief = Create(*this, {"--role", "admin", "--expires", "1ns"});
  CHECK_THAT(SondeAs(brief.text, {"agents"}).err, Has("expired at"));
}

TEST_CASE_METHOD(Fleet, "a revoked agent is cut off, and does not come back with a join token") {
  const NewToken token =
      Create(*this, {"--role", "agent", "--max-uses", "1", "--label", "site=shop"});
  LaunchAgent("till", {.options = {"--label", "site=bank"}, .token = token.text});
  AwaitAgent("till");
  CHECK(TextAt(Get("/agents"), "/agents/0/labels/site") == "shop");
  CHECK_THAT(LastWords(LaunchAgent("second", {.token = token.text})), Has("used up"));
  StartAgent("web");

  CHECK(Sonde({"token", "revoke", token.id, "--agents"}).code == 0);
  CHECK_THAT(LastWords(agent("till")), Has("revoked"));
  CHECK(IsOnline("web"));
  CHECK(Sonde({"agents", "revoke", "web"}).code == 0);
  CHECK_THAT(LastWords(agent("web")), Has("revoked"));

  StopController();
  StartController();
  CHECK_THAT(LastWords(LaunchAgent("web")), Has("revoked"));
  CHECK(Get("/audit?action=agent.enrol").at("audit").as_array().size() == 2);
}

TEST_CASE_METHOD(Fleet, "the last admin token stays revoked, and the host can make another") {
  REQUIRE(Sonde({"token", "revoke", "admin"}).code == 0);
  StopController();
  StartController();
  CHECK(Call({.path = "/whoami"}).status == 401);
  CHECK(Trim(Must(ReadFile(controller_data() + "/admin.token"))) == admin_token());

  const std::string token(Trim(
      OutputOf({Program("sonde-controller"), "token", "create", "--data", controller_data()})));
  CHECK_THAT(SondeAs(token, {"audit"}).out, Has("token.revoke") && Has("on the controller's host"));
  CHECK(Run({Program("sonde-controller"), "token", "create", "--data", directory().path()}).code ==
        1);
}

TEST_CASE("guesses get 429, while tokens and agents at the same address go on working") {
  Fleet fleet({"--sign-in-failures", "1"});
  const std::string guess = FormatToken({NewSecret(), Must(ParseToken(fleet.admin_token())).pin});
  CHECK(fleet.Call({.path = "/agents", .token = guess}).status == 401);
  const std::string answer = OutputOf({"curl", "--disable", "--silent", "--include", "--noproxy",
                                       "*", "--cacert", fleet.controller_data() + "/ca.pem",
                                       "--oauth2-bearer", guess, fleet.url() + "/api/v1/agents"});
  CHECK_THAT(answer, Has("HTTP/1.1 429") && Has("Retry-After: "));
  fleet.StartAgent("web");
  fleet.StartAgent("web");  // Now by its own secret.
  CHECK(fleet.Sonde({"agents"}).code == 0);
}

TEST_CASE_METHOD(Fleet, "the audit log tells who profiled what, also after a crash") {
  StartAgent("web");
  const NewToken token = Create(*this, {"--role", "operator", "--name", "on call"});
  const std::string target = UniqueName("none");
  const std::string id(Trim(
      SondeAs(token.text, {"session", "start", "--agents", "agent=web", "--name", target}).out));
  KillController();
  StartController();

  const boost::json::value entry = Get("/audit?object=" + id).at_pointer("/audit/0");
  CHECK(TextAt(entry, "/action") == "session.start");
  CHECK(TextAt(entry, "/token_id") == token.id);
  CHECK(TextAt(entry, "/token_name") == "on call");
  CHECK(TextAt(entry, "/address") == "127.0.0.1");
  CHECK(IntegerAt(entry, "/status") == 201);
  CHECK_THAT(TextAt(entry, "/summary"), Has("agent=web") && Has(target));
  CHECK_THAT(Sonde({"audit", "--by", "on call", "--since", "-1h"}).out,
             Has(id) && !Has("token.create"));
  CHECK(Get("/audit?until=-1h").at("audit").as_array().empty());
  const std::string next = TextAt(Get("/audit?limit=1"), "/next");
  CHECK(TextAt(Get("/audit?cursor=" + next), "/audit/0/object") == token.id);
  CHECK_THAT(Sonde({"audit", "--json"}).out, !Has(Must(ParseToken(token.text)).secret));
}

TEST_CASE_METHOD(Fleet, "a device that was offline while the certificate was replaced connects") {
  StartAgent("device");
  StopAgent("device");
  const std::string first = ServedFingerprint(*this);
  const ApiReply renewed = Call({.method = "POST", .path = "/certificate/renew"});
  const std::string second = ServedFingerprint(*this);
  CHECK(second != first);
  CHECK(TextAt(renewed.Json(), "/own/sha256") == second);
  controller().Signal(SIGHUP);
  REQUIRE(WaitUntil([&] { return ServedFingerprint(*this) != second; }));
  LaunchAgent("device", {.token = ""});
  AwaitAgent("device");
  CHECK(Get("/agents").at("agents").as_array().size() == 1);
}

TEST_CASE("the certificate has the names of --tls-name") {
  const Fleet fleet({"--tls-name", "sonde.example"});
  const auto verifies = [&](const std::string& name) {
    return Run({"openssl", "s_client", "-connect", fmt::format("127.0.0.1:{}", fleet.port()),
                "-CAfile", fleet.controller_data() + "/ca.pem", "-verify_return_error",
                "-verify_hostname", name})
               .code == 0;
  };
  CHECK(verifies("sonde.example"));
  CHECK_FALSE(verifies("other.example"));
}

TEST_CASE("the operator's certificate serves --ca beside the pin, and outlasts a bad reload") {
  const TemporaryDirectory folder;
  MakeCertificate(folder, "old");
  MakeCertificate(folder, "new");
  Fleet fleet({"--tls-cert", folder.Copy(folder / "old.pem", "tls.pem"), "--tls-key",
               folder.Copy(folder / "old.key", "tls.key")});
  const auto trusts = [&](const std::string& ca) {
    return fleet.Sonde({"agents", "--ca", ca}).code == 0;
  };
  const auto install = [&](const std::string& name, const std::string& text,
                           const std::string& said) {
    folder.Write(name, text);
    const size_t before = fleet.controller().Err().size();
    fleet.controller().Signal(SIGHUP);
    REQUIRE(WaitUntil(
        [&] { return fleet.controller().Err().find(said, before) != std::string::npos; }));
  };
  const auto joins = [&](const std::string& name, const Arguments& options) {
    Subprocess& agent = fleet.LaunchAgent(name, {.options = options});
    const std::string line = "agent \"" + name + "\"";
    return WaitUntil([&] {
             return !agent.Running() || fleet.controller().Err().find(line) != std::string::npos;
           }) &&
           agent.Running();
  };
  CHECK(trusts(folder / "old.pem"));
  CHECK_FALSE(trusts("system"));
  CHECK(joins("pinned", {}));
  CHECK(joins("rooted", {"--ca", folder / "old.pem"}));

  const std::string old_chain = Must(ReadFile(folder / "old.pem"));
  install("tls.pem", old_chain + old_chain.substr(0, 200), "the old certificate stays in use");
  install("tls.pem", Must(ReadFile(folder / "new.pem")), "the old certificate stays in use");
  CHECK(trusts(folder / "old.pem"));
  install("tls.key", Must(ReadFile(folder / "new.key")), "replaced the certificate");
  CHECK(trusts(folder / "new.pem"));
  CHECK_FALSE(trusts(folder / "old.pem"));
  CHECK(joins("later", {}));
}

}  // namespace
}  // namespace sonde
