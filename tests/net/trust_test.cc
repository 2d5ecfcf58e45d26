#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <cstring>

#include "tests/net/test_server.h"

namespace sonde {
namespace {

Error Refusal(const Endpoint& endpoint) {
  const Result<HttpResponse> response = Fetch(endpoint, {.target = "/"});
  REQUIRE_FALSE(response.ok());
  return response.error();
}

// Moves the calling thread to a network of its own, whose loopback device also has an address that
// is not a loopback one.
class PrivateNetwork {
 public:
  static constexpr char kAddress[] = "192.0.2.1";

  ~PrivateNetwork() { setns(original_.get(), CLONE_NEWNET); }

  bool Enter() {
    if (!original_ || unshare(CLONE_NEWNET) != 0) return false;
    const UniqueFd fd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    ifreq request{};
    std::memcpy(request.ifr_name, "lo", 3);
    request.ifr_flags = IFF_UP;
    REQUIRE(ioctl(fd.get(), SIOCSIFFLAGS, &request) == 0);
    std::memcpy(request.ifr_name, "lo:1", 5);
    request.ifr_addr = *RawSocket::Address({.host = kAddress}).get();
    REQUIRE(ioctl(fd.get(), SIOCSIFADDR, &request) == 0);
    return true;
  }

 private:
  UniqueFd original_{open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)};
};

TEST_CASE_METHOD(TestServer, "a pin is the hash of the public key, as openssl computes it") {
  CHECK(Must(PinOfCertificate(authority.certificate())) == authority.pin());
  CHECK_THAT(MustFail(PinOfCertificate("")), Has("not a PEM certificate"));
}

TEST_CASE_METHOD(TestServer, "a pin ignores validity dates and the host name") {
  options.certificate_chain = authority.Sign("DNS:elsewhere.test", -1) + authority.certificate();
  Start();
  CHECK(Must(Fetch(endpoint, {.target = "/"})).status == 200);
}

TEST_CASE_METHOD(TestServer, "a server with another CA never sees the request") {
  Start();
  endpoint.trust.pin = TestAuthority().pin();
  CHECK(Refusal(endpoint).kind == ErrorKind::kConflict);
  CHECK_THAT(Refusal(endpoint).message, Has("does not match the pin"));
  CHECK(heads == 0);
}

TEST_CASE_METHOD(TestServer, "sending the pinned CA along is not enough without its signature") {
  const TestAuthority pinned;
  const std::string own = GENERATE(true, false) ? authority.certificate() : "";
  options.certificate_chain = authority.Sign() + own + pinned.certificate();
  Start();
  endpoint.trust.pin = pinned.pin();
  CHECK(Refusal(endpoint).kind == ErrorKind::kConflict);
  CHECK(heads == 0);
}

TEST_CASE_METHOD(TestServer, "with a CA file the roots, the name and the dates count") {
  endpoint.trust = {.pin = std::string(64, '0'), .ca = authority.path()};
  Start();
  CHECK(Must(Fetch(endpoint, {.target = "/"})).status == 200);

  options.certificate_chain = authority.Sign("IP:127.0.0.2");
  Start();
  CHECK_THAT(Refusal(endpoint).message, Has("mismatch"));

  options.certificate_chain = authority.Sign("IP:127.0.0.1", -1);
  Start();
  CHECK_THAT(Refusal(endpoint).message, Has("expired"));

  options.certificate_chain = authority.Sign() + authority.certificate();
  Start();
  endpoint.trust = {.pin = authority.pin(), .ca = "system"};
  CHECK(Refusal(endpoint).kind == ErrorKind::kConflict);
  endpoint.trust.ca = authority.path() + ".missing";
  CHECK(Refusal(endpoint).kind == ErrorKind::kInvalid);
  CHECK_THAT(Refusal(endpoint).message, Has("No such file"));
  CHECK(heads == 1);
}

TEST_CASE_METHOD(TestServer, "neither end uses plain HTTP beyond loopback") {
  PrivateNetwork network;
  if (!network.Enter()) SKIP_TEST("needs the right to make a network namespace");
  options.listen = "0.0.0.0:0";
  Start();
  endpoint.url.host = PrivateNetwork::kAddress;
  CHECK_THAT(RawSocket(endpoint.url).Exchange("GET / HTTP/1.1\r\n\r\n"),
             Has("400 Bad Request") && Has("use https://"));
  endpoint.url.tls = false;
  CHECK(Refusal(endpoint).kind == ErrorKind::kInvalid);
  CHECK(heads == 0);
  endpoint.url.tls = true;
  CHECK(Must(Fetch(endpoint, {.target = "/"})).status == 200);
}

TEST_CASE_METHOD(TestServer, "a server says why it cannot start") {
  Start();
  options.listen = endpoint.url.Authority();
  CHECK_THAT(MustFail(Server::Start(options)), Has(options.listen) && Has("in use"));
  options.listen = "7420";
  CHECK_THAT(MustFail(Server::Start(options)), Has("HOST:PORT"));
  options.private_key = TestAuthority().server_key();
  CHECK_THAT(MustFail(Server::Start(options)), Has("private key"));
}

}  // namespace
}  // namespace sonde
