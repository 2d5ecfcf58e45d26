// The real programs behind a CONNECT proxy, and behind a reverse proxy.

#include "net/http_client.h"
#include "tests/e2e/link_fixture.h"
#include "tests/e2e/relay.h"

namespace sonde {
namespace {

// Only the relay knows this name.
const std::string kHidden = "controller.invalid:7420";

class ProxyTest : public LinkTest {
 protected:
  // Empties the other spellings, in case the machine has a proxy of its own.
  SubprocessOptions Environment(const std::string& user) const {
    return {
        .environment = {fmt::format("HTTPS_PROXY=http://{}127.0.0.1:{}", user, proxy.port()),
                        "https_proxy=", "NO_PROXY=", "no_proxy=", "SONDE_TOKEN=" + admin_token()}};
  }

  static Outcome ListAgents(const std::string& address, const Arguments& options,
                            const SubprocessOptions& environment) {
    return Run(Joined({Program("sonde"), "agents", "--controller", address}, options), environment);
  }

  static bool Listens(uint16_t port) {
    return WaitUntil([&] {
      return Fetch({.url = {.tls = false, .host = "127.0.0.1", .port = port}}, {.target = "/"})
          .ok();
    });
  }

  // From: printf %s 'eve:hunter2@:/%' | base64
  Relay proxy{port(), Relay::Tunnel{kHidden, "Basic ZXZlOmh1bnRlcjJAOi8l"}};
  const std::string credentials = "eve:hunter2%40%3A%2F%25@";
};

TEST_CASE_METHOD(ProxyTest, "the agent and the CLI work through HTTPS_PROXY with a password") {
  SKIP_WITHOUT_BPF();
  const Subprocess agent(AgentVia("https://" + kHidden, {"--log-level", "debug"}),
                         Environment(credentials));
  REQUIRE(ComesOnline());
  RecordWhole();
  const Outcome listed = ListAgents("https://" + kHidden, {"--json"}, Environment(credentials));
  CHECK_THAT(listed.out, Has(R"("name":"a")"));
  CHECK(proxy.connections().size() == 2);
  CHECK_THAT(agent.Err(), !Has("hunter2"));
}

TEST_CASE_METHOD(ProxyTest, "a 407 is explained without the password, and the agent keeps trying") {
  const Subprocess agent(AgentVia("https://" + kHidden, {"--log-level", "debug"}),
                         Environment("eve:hunter3@"));
  REQUIRE(WaitUntil([&] { return proxy.connections().size() >= 2; }));
  CHECK(agent.Running());
  CHECK_THAT(agent.Err(), Has("407") && Has("does not accept the user and password") &&
                              !Has("hunter3") && !Has("ZXZlOmh1bnRlcj"));
  const Outcome listed = ListAgents("https://" + kHidden, {}, Environment(""));
  CHECK(listed.code == 1);
  CHECK_THAT(listed.err, Has("407") && Has("wants a user and password") && Has("HTTPS_PROXY"));
}

TEST_CASE_METHOD(ProxyTest, "loopback does not go through the environment's proxy") {
  const Subprocess agent(AgentVia(url()), Environment(credentials));
  CHECK(ComesOnline());
  CHECK(ListAgents(url(), {}, Environment(credentials)).code == 0);
  CHECK(proxy.connections().empty());
}

TEST_CASE_METHOD(ProxyTest, "the proxy flag works with tinyproxy") {
  if (!IsInstalled("tinyproxy")) SKIP_TEST("needs tinyproxy");
  const uint16_t front = FreePort();
  const Subprocess tinyproxy(
      {"tinyproxy", "-d", "-c",
       directory().Write(
           "tinyproxy.conf",
           fmt::format(
               "Listen 127.0.0.1\nPort {}\nConnectPort {}\nBasicAuth eve hunter2\nTimeout 600\n",
               front, port()))});
  REQUIRE(Listens(front));
  const auto via = [&](const std::string& user) {
    return Arguments{"--proxy", fmt::format("http://{}127.0.0.1:{}", user, front)};
  };
  const Subprocess agent(AgentVia(url(), via("eve:hunter2@")));
  CHECK(ComesOnline());
  CHECK(ListAgents(url(), via("eve:hunter2@"), Environment("")).code == 0);
  CHECK_THAT(ListAgents(url(), via(""), Environment("")).err, Has("407"));
  CHECK_THAT(ListAgents(url(), via("eve:wrong@"), Environment("")).err, Has("does not accept"));
}

TEST_CASE_METHOD(ProxyTest, "the agent and the CLI work behind nginx under /tools/sonde/") {
  SKIP_WITHOUT_BPF();
  if (access("/usr/sbin/nginx", X_OK) != 0) SKIP_TEST("needs nginx");
  const std::string certificate = directory() / "front.pem";
  OutputOf({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-subj", "/CN=front", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
            directory() / "front.key", "-out", certificate});
  const uint16_t front = FreePort();
  const std::string configuration = fmt::format(R"(
      daemon off; master_process off; pid nginx.pid; events {{}}
      http {{
        access_log off;
        client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
        uwsgi_temp_path .; scgi_temp_path .;
        server {{
          listen 127.0.0.1:{} ssl; ssl_certificate front.pem; ssl_certificate_key front.key;
          location /tools/sonde/ {{
            proxy_pass {}/;
            proxy_ssl_protocols TLSv1.2 TLSv1.3;
            proxy_http_version 1.1;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $http_connection;
          }}
        }}
      }})",
                                                front, url());
  const Subprocess nginx({"/usr/sbin/nginx", "-e", "stderr", "-p", directory().path(), "-c",
                          directory().Write("nginx.conf", configuration)});
  REQUIRE(Listens(front));
  const std::string address = fmt::format("https://127.0.0.1:{}/tools/sonde/", front);
  const Subprocess agent(AgentVia(address, {"--ca", certificate}));
  REQUIRE(ComesOnline());
  const std::string id = RecordWhole();
  const Outcome got = Run({Program("sonde"), "session", "get", id, "--controller", address, "--ca",
                           certificate, "--format", "folded", "-o", "-"},
                          Environment(""));
  CHECK(got.code == 0);
  CHECK_THAT(got.out, Has("main;sixty"));
}

}  // namespace
}  // namespace sonde
