#include "net/proxy.h"

#include <cstdlib>

#include "net/proxy_warning.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

Url Server(const std::string& authority) { return Must(ParseUrl("https://" + authority)); }

TEST_CASE("a proxy's password is decoded, and sent as in RFC 7617") {
  const Proxy proxy = Must(ParseProxy("HTTP://Aladdin:open%20sesame@proxy.example:3128/"));
  CHECK(proxy.url.ToString() == "http://proxy.example:3128");
  CHECK_THAT(TunnelRequest(proxy, Server("[::1]:7420")),
             Has("CONNECT [::1]:7420 HTTP/1.1\r\n") &&
                 Has("\r\nProxy-Authorization: Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==\r\n"));
  CHECK(Must(ParseProxy("eve:a@b://c+@proxy:1")).credentials == "eve:a@b://c+");
  CHECK(Must(ParseProxy("eve@proxy:1")).credentials == "eve:");
  CHECK_FALSE(Must(ParseProxy("proxy")).credentials);
}

TEST_CASE("a mistaken proxy is refused without being repeated") {
  for (const char* text : {"http://eve:hunter2%@proxy:1", "http://eve:hunter2", "eve:hunter2@",
                           "socks5://eve:hunter2@proxy:1", "http://proxy:1/hunter2"}) {
    CHECK_THAT(MustFail(ParseProxy(text)), Has("http://") && !Has("hunter2"));
  }
}

TEST_CASE("NO_PROXY covers domains, ports, addresses and networks") {
  for (const char* list :
       {"*", "example.com", ".example.com", "*.EXAMPLE.com", "x, a.example.com:7420"}) {
    CHECK(IsExempt(Server("A.example.com:7420"), list));
  }
  for (const char* list : {"", ",", ".", "ample.com", "example.com:443", "0.0.0.0/0"}) {
    CHECK_FALSE(IsExempt(Server("a.example.com:7420"), list));
  }
  CHECK(IsExempt(Server("10.1.2.3"), "10.0.0.0/15"));
  CHECK(IsExempt(Server("10.1.2.3"), "10.1.2.3:443"));
  CHECK_FALSE(IsExempt(Server("10.1.2.3"), "10.0.0.0/16,2.3,10.1.2.3/33,::/0"));
  CHECK(IsExempt(Server("[fd00::1]"), "fd00::/8"));
  CHECK(IsExempt(Server("[fd00::1]"), "[fd00:0::1]:443"));
}

TEST_CASE("the flag comes before the environment, which spares loopback and NO_PROXY") {
  setenv("https_proxy", "", 1);
  setenv("HTTPS_PROXY", "upper:1", 1);
  setenv("no_proxy", "near.example", 1);
  const auto chosen = [](const std::string& server, const char* option = "") {
    const std::optional<Proxy> proxy = Must(ChooseProxy(Server(server), option));
    return proxy ? proxy->url.host : "direct";
  };
  CHECK(chosen("far.example") == "upper");
  setenv("https_proxy", "lower:1", 1);
  CHECK(chosen("far.example") == "lower");
  CHECK(chosen("far.example", "none") == "direct");
  for (const char* near : {"near.example", "localhost", "127.0.0.2", "[::1]"}) {
    CHECK(chosen(near) == "direct");
    CHECK(chosen(near, "flag:1") == "flag");
  }
  CHECK_THAT(MustFail(ChooseProxy(Must(ParseUrl("http://localhost")), "flag:1")), Has("https://"));
  setenv("https_proxy", "socks5://lower:1", 1);
  CHECK(chosen("far.example") == "direct");
  CHECK_THAT(ProxyWarning(Server("far.example"), ""), Has("ignoring HTTPS_PROXY"));
  CHECK(ProxyWarning(Server("far.example"), "none").empty());
  CHECK_THAT(MustFail(ChooseProxy(Server("far.example"), "socks5://flag:1")), Has("--proxy"));
  for (const char* name : {"https_proxy", "HTTPS_PROXY", "no_proxy"}) unsetenv(name);
}

TEST_CASE("a proxy's answer opens the tunnel, or is explained") {
  const Proxy proxy = Must(ParseProxy("eve:hunter2@proxy:1"));
  CHECK_FALSE(Must(IsTunnelOpen(proxy, "HTTP/1.0 200 Connection established\r\n")));
  CHECK(Must(IsTunnelOpen(proxy, "HTTP/1.0 200 Connection established\r\n\r\n")));
  const std::pair<std::string, const char*> cases[] = {
      {"HTTP/1.1 407 hunter2\r\n\r\n", "does not accept"},
      {"HTTP/1.1 407 No\r\nProxy-Authenticate: NTLM\r\n\r\n", "does not offer Basic"},
      {"HTTP/1.1 403 No\r\n\r\n", "port 443"},
      {"SSH-2.0-hunter2\r\n\r\n", "does not speak HTTP"},
      {"HTTP/1.1 200 " + std::string(100'000, 'x'), "does not speak HTTP"}};
  for (const auto& [answer, explanation] : cases) {
    CHECK_THAT(MustFail(IsTunnelOpen(proxy, answer)), Has(explanation) && !Has("hunter2"));
  }
}

}  // namespace
}  // namespace sonde
