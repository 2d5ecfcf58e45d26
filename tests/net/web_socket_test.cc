#include <future>

#include "base/random.h"
#include "tests/net/test_server.h"
#include "tests/support/blocking_web_socket.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

// Sends each message back, unless it is one of a few words.
struct Mirror : WebSocketHandler {
  void OnOpen(std::shared_ptr<WebSocketPeer> opened) override { peer = std::move(opened); }

  void OnMessage(std::string message) override {
    if (message == "throw") throw std::runtime_error("as asked");
    if (message == "block") {
      blocked = true;
      release.get_future().wait();
    }
    if (message == "flood") {
      for (int i = 0; i < 64; ++i) peer->Send(std::string(1 << 20, 'x'));
    }
    peer->Send(message);
    if (message == "bye") peer->Close();
  }

  void OnGreetingDue() override {
    if (impatient) peer->Close();
  }

  void OnClose() override { ++closes; }

  std::shared_ptr<WebSocketPeer> peer;
  std::promise<void> release;
  bool impatient = false;
  std::atomic<bool> blocked = false;
  std::atomic<int> closes = 0;
};

struct MirrorServer : TestServer {
  void Start() {
    TestServer::Start([mirror = mirror](const HttpRequest& head) -> Admission {
      if (head.target == "/other") return AcceptWebSocket{std::make_shared<Mirror>()};
      if (head.target != "/") return ProblemResponse(404, "no such route");
      if (BearerToken(head) != "secret") return ProblemResponse(401, "who are you?");
      return AcceptWebSocket{mirror};
    });
  }

  bool Closes() const {
    return WaitUntil([this] { return mirror->closes == 1; });
  }

  std::shared_ptr<Mirror> mirror = std::make_shared<Mirror>();
};

TEST_CASE_METHOD(MirrorServer, "messages of every size keep their bytes and their order") {
  endpoint.url.tls = GENERATE(true, false);
  Start();
  BlockingWebSocket client(endpoint, {.path = "/"});
  std::vector<std::string> messages = {"", RandomBytes(1 << 20), RandomBytes(65'536)};
  for (int i = 0; i < 200; ++i) messages.push_back(RandomBytes(i + 8));
  messages.emplace_back("bye");
  for (const std::string& message : messages) client.Send(message);
  std::vector<std::string> received;
  while (const auto message = client.Receive()) received.push_back(*message);
  CHECK((received == messages));
  CHECK(Closes());
}

TEST_CASE_METHOD(MirrorServer, "a refused upgrade tells a bad token from a bad route") {
  Start();
  CHECK(Must(Fetch(endpoint, {.target = "/"})).status == 426);
  const BlockingWebSocket lost(endpoint, {.path = "/nowhere"});
  CHECK(lost.status() == 404);
  CHECK(lost.error().kind == ErrorKind::kUnavailable);
  endpoint.token = "wrong";
  const BlockingWebSocket stranger(endpoint, {.path = "/"});
  CHECK_FALSE(stranger.opened());
  CHECK(stranger.status() == 401);
  CHECK(stranger.error().kind == ErrorKind::kDenied);
  CHECK(mirror->peer == nullptr);
}

TEST_CASE_METHOD(MirrorServer, "a message too long or a handler that throws ends only that link") {
  Start();
  BlockingWebSocket bystander(endpoint, {.path = "/other"});
  BlockingWebSocket client(endpoint, {.path = "/"});
  client.Send(GENERATE(true, false) ? std::string((1 << 20) + 1, 'x') : "throw");
  CHECK_FALSE(client.Receive().has_value());
  CHECK(Closes());
  bystander.Send("still here");
  CHECK(bystander.Receive().value_or("") == "still here");
}

TEST_CASE_METHOD(MirrorServer, "a blocked handler holds back its own link and no other") {
  Start();
  BlockingWebSocket slow(endpoint, {.path = "/"});
  slow.Send("block");
  slow.Send("next");
  REQUIRE(WaitUntil([&] { return mirror->blocked.load(); }));
  BlockingWebSocket other(endpoint, {.path = "/other"});
  other.Send("meanwhile");
  CHECK(other.Receive().value_or("") == "meanwhile");
  mirror->release.set_value();
  CHECK(slow.Receive().value_or("") == "block");
  CHECK(slow.Receive().value_or("") == "next");
}

// A BlockingWebSocket neither reads nor answers pings between its calls.
TEST_CASE_METHOD(MirrorServer, "the server drops a client that has gone silent") {
  options.heartbeat = 100ms;
  Start();
  const BlockingWebSocket client(endpoint, {.path = "/"});
  CHECK(client.opened());
  CHECK(Closes());
}

TEST_CASE_METHOD(MirrorServer, "a handler can drop a client that only answers pings") {
  options.timeout = 2s;
  options.heartbeat = 1h;
  mirror->impatient = true;
  Start();
  BlockingWebSocket client(endpoint, {.path = "/"});
  REQUIRE(client.opened());
  CHECK_FALSE(client.Receive().has_value());
  CHECK(Closes());
}

TEST_CASE_METHOD(MirrorServer, "the server drops a client that does not read") {
  options.heartbeat = 1h;
  Start();
  BlockingWebSocket client(endpoint, {.path = "/"});
  client.Send("flood");
  CHECK(Closes());
}

TEST_CASE_METHOD(MirrorServer, "the client stays while pings are answered, and leaves after") {
  options.heartbeat = 1h;
  Start();
  BlockingWebSocket client(endpoint, {.path = "/", .heartbeat = 1s});
  Timer later(client.loop());
  later.Set(3500ms, [&] {
    client.Send("alive");
    client.Send("block");
  });
  CHECK(client.Receive().value_or("") == "alive");
  CHECK_FALSE(client.Receive().has_value());
  mirror->release.set_value();
  CHECK_THAT(client.error().message, Has("silent"));
}

TEST_CASE_METHOD(MirrorServer, "stopping the server closes its links, and writing on is harmless") {
  Start();
  BlockingWebSocket client(endpoint, {.path = "/"});
  client.Send("hello");
  REQUIRE(client.Receive().has_value());
  server.reset();
  CHECK(mirror->closes == 1);
  mirror->peer->Send("too late");
  client.Send(std::string(1 << 20, 'x'));
  CHECK_FALSE(client.Receive().has_value());
  CHECK(client.error().kind == ErrorKind::kUnavailable);
}

TEST_CASE("a client can be dropped at any step of connecting") {
  const SilentServer silent;
  Endpoint endpoint{.url = silent.url, .trust = {std::string(64, '0')}};
  endpoint.url.tls = GENERATE(true, false);
  endpoint.url.host = GENERATE("127.0.0.1", "localhost");
  const auto loop = Must(EventLoop::Create());
  int calls = 0;
  auto client = WebSocketClient::Connect(*loop, endpoint, {.path = "/"},
                                         {[&] { ++calls; }, [&](const std::string&) { ++calls; },
                                          [&](const Error&, int) { ++calls; }});
  Timer timer(*loop);
  timer.Set(GENERATE(0ms, 30ms), [&] {
    client.reset();
    timer.Set(30ms, [&] { loop->Stop(); });
  });
  loop->Run();
  CHECK(calls == 0);
}

}  // namespace
}  // namespace sonde
