#include <sys/resource.h>

#include <future>

#include "base/log.h"
#include "base/random.h"
#include "tests/net/test_server.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;
using Reply = std::shared_ptr<Responder>;

TEST_CASE_METHOD(TestServer, "one port serves TLS, and plain HTTP to loopback") {
  Start([](const HttpRequest& head) {
    return HttpResponse{.body = fmt::format("{} {} {} {}", head.tls, head.peer, head.target,
                                            BearerToken(head).value_or("none"))};
  });
  endpoint.url.prefix = "/tools";
  CHECK(Must(Fetch(endpoint, {.target = "/a?b"})).body == "true 127.0.0.1 /tools/a?b secret");
  CHECK(OutputOf({"curl", "-sS", "--noproxy", "*", "--cacert", authority.path(),
                  endpoint.url.ToString()}) == "true 127.0.0.1 /tools none");
  endpoint.url.tls = false;
  endpoint.url.host = "localhost";
  CHECK(Must(Fetch(endpoint, {.target = "/"})).body == "false 127.0.0.1 /tools/ secret");
}

TEST_CASE_METHOD(TestServer, "a body at the limit arrives whole, and a longer one gets a 413") {
  Start();
  const std::string body = RandomBytes(1 << 20);
  const HttpResponse echo = Must(Fetch(endpoint, {.method = "POST", .target = "/", .body = body}));
  CHECK((echo.body == "POST / " + body));
  CHECK(Must(Fetch(endpoint, {.method = "POST", .target = "/", .body = body + "x"})).status == 413);
  CHECK_THAT(
      RawSocket(endpoint.url)
          .Exchange("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n200000\r\n" + body + "x"),
      Has("413") && Has("1048576 bytes"));
  CHECK_THAT(MustFail(Fetch(endpoint, {.target = "/long"}, {.max_body = 4})), Has("longer than 4"));
}

TEST_CASE_METHOD(TestServer, "a request is refused before its body is sent") {
  Start([](const HttpRequest&) { return ProblemResponse(401, "who are you?"); });
  CHECK_THAT(RawSocket(endpoint.url).Exchange("POST / HTTP/1.1\r\nContent-Length: 99999\r\n\r\n"),
             Has("401 Unauthorized") && Has("Connection: close") && Has("WWW-Authenticate"));
}

TEST_CASE_METHOD(TestServer, "pipelined, chunked and HEAD requests are answered in order") {
  Start();
  CHECK(
      RawSocket(endpoint.url)
          .Exchange("HEAD /a HTTP/1.1\r\n\r\n"
                    "POST /b HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"
                    "1\r\nx\r\n2\r\nyz\r\n0\r\n\r\n"
                    "GET /c HTTP/1.0\r\n\r\n") ==
      "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 7\r\n\r\n"
      "HTTP/1.1 100 Continue\r\n\r\n"
      "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 11\r\n\r\nPOST /b xyz"
      "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 7\r\n\r\nGET /c ");
}

TEST_CASE_METHOD(TestServer, "malformed HTTP gets a problem document and harms nothing") {
  Start();
  for (const char* request :
       {"\x01\x02\x03\r\n\r\n", "GET\r\n\r\n", "GET / HTTP/9.9\r\n\r\n",
        "GET / HTTP/1.1\r\nno colon\r\n\r\n", "POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"}) {
    CAPTURE(request);
    CHECK_THAT(RawSocket(endpoint.url).Exchange(request),
               Has("400 Bad Request") && Has("application/problem+json"));
  }
  CHECK_THAT(RawSocket(endpoint.url).Exchange("GET / HTTP/1.1\r\nA: " + std::string(100'000, 'a')),
             Has("431"));
  CHECK(Must(Fetch(endpoint, {.target = "/"})).status == 200);
}

TEST_CASE_METHOD(TestServer, "a client that drips or says nothing is dropped") {
  options.timeout = 300ms;
  Start();
  CHECK(RawSocket(endpoint.url).ReadToEnd().empty());
  CHECK(RawSocket(endpoint.url).Exchange("\x16").empty());
  for (const char* start :
       {"GET / HTTP/1.1\r\nA: ", "POST / HTTP/1.1\r\nContent-Length: 99999\r\n\r\n"}) {
    RawSocket drip(endpoint.url);
    drip.Send(start);
    CHECK(WaitUntil([&] { return !drip.Send("a"); }));
  }
}

TEST_CASE_METHOD(TestServer, "a deferred answer holds no worker") {
  std::promise<Reply> deferred;
  options.workers = 1;
  Start([&](const HttpRequest& head) -> Admission {
    if (head.target != "/later") return Echo(head);
    return AcceptRequest{
        [&](const HttpRequest&, const Reply& reply) { deferred.set_value(reply); }};
  });
  auto later = std::async([&] { return Fetch(endpoint, {.target = "/later"}); });
  const Reply reply = deferred.get_future().get();
  reply->SendAfter(1h, {.status = 504});
  CHECK(Must(Fetch(endpoint, {.target = "/now"})).body == "GET /now ");
  reply->Send({.body = "first"});
  reply->Send({.body = "second"});
  CHECK(Must(later.get()).body == "first");
  server.reset();
  reply->Send({.body = "after the server"});
}

TEST_CASE_METHOD(TestServer,
                 "with the heavy pool full a query is refused, and light routes are served") {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  std::atomic<int> refused = 0;
  options.heavy_workers = 2;
  options.max_heavy = 4;  // Two run, and two wait for them.
  options.answered = [&](const Exchange& exchange) { refused += exchange.status == 503 ? 1 : 0; };
  Start([&](const HttpRequest& head) -> Admission {
    if (head.target != "/query") return Echo(head);
    const auto block = [released](const HttpRequest&, const Reply& reply) {
      released.wait();
      reply->Send({.body = "result"});
    };
    return AcceptRequest{.handle = block, .heavy = true};
  });
  const auto query = [&] { return Fetch(endpoint, {.target = "/query"}); };
  std::vector<std::future<Result<HttpResponse>>> queries(5);
  for (auto& one : queries) one = std::async(std::launch::async, query);
  // None can end before the release, so the refusal of one shows that the other four are in.
  const bool full = WaitUntil([&] { return refused == 1; });
  const Result<HttpResponse> further = full ? query() : HttpResponse();
  const Result<HttpResponse> health = Fetch(endpoint, {.target = "/healthz"});
  const Result<HttpResponse> light =
      Fetch(endpoint, {.method = "POST", .target = "/a", .body = "b"});
  release.set_value();

  REQUIRE(further.ok());
  CHECK(further->status == 503);
  CHECK(FindHeader(further->headers, "Retry-After") == "1");
  CHECK_THAT(further->body, Has("4 costly requests"));
  CHECK((health.ok() && health->body == "GET /healthz "));
  CHECK((light.ok() && light->body == "POST /a b"));
  int served = 0;
  for (auto& one : queries) served += Must(one.get()).body == "result" ? 1 : 0;
  CHECK(served == 4);
  CHECK(Must(query()).body == "result");
  server.reset();
}

TEST_CASE_METHOD(TestServer, "a handler that is late, forgets or throws still gives an answer") {
  Start([](const HttpRequest& head) {
    if (head.target == "/admit") throw std::runtime_error("in admit");
    return AcceptRequest{[](const HttpRequest& request, const Reply& reply) {
      if (request.target == "/throw") throw std::runtime_error("in the handler");
      if (request.target == "/late") reply->SendAfter(10ms, {.status = 504});
    }};
  });
  CHECK(Must(Fetch(endpoint, {.target = "/admit"})).status == 500);
  CHECK(Must(Fetch(endpoint, {.target = "/throw"})).status == 500);
  CHECK(Must(Fetch(endpoint, {.target = "/forget"})).status == 500);
  CHECK(Must(Fetch(endpoint, {.target = "/late"})).status == 504);
}

TEST_CASE_METHOD(TestServer, "a server that ran out of descriptors serves again") {
  Start();
  std::atomic<bool> starved = false;
  SetLogSink([&](LogLevel, std::string_view line) {
    if (line.find("cannot accept") != line.npos) starved = true;
  });
  RawSocket client;
  const SocketAddress address = RawSocket::Address(endpoint.url);
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  client.Connect(address);
  const bool noticed = WaitUntil([&] { return starved.load(); });
  setrlimit(RLIMIT_NOFILE, &usual);
  SetLogSink(nullptr);
  CHECK(noticed);
  CHECK_THAT(client.Exchange("GET / HTTP/1.0\r\n\r\n"), Has("200 OK"));
}

TEST_CASE("a server that is silent or gone is unavailable") {
  SilentServer silent;
  Endpoint endpoint{.url = silent.url, .trust = {std::string(64, '0')}};
  CHECK_THAT(MustFail(Fetch(endpoint, {.target = "/"}, {.connect_timeout = 100ms})),
             Has("no answer in time"));
  endpoint.url.tls = false;
  CHECK_THAT(MustFail(Fetch(endpoint, {.target = "/"}, {.silence_timeout = 100ms})),
             Has("silent for 100ms"));
  shutdown(silent.fd.get(), SHUT_RDWR);
  const Result<HttpResponse> refused = Fetch(endpoint, {.target = "/"});
  CHECK_THAT(MustFail(refused), Has("Connection refused"));
  CHECK(refused.error().kind == ErrorKind::kUnavailable);
}

}  // namespace
}  // namespace sonde
