#include "agent/link/controller_link.h"

#include <sys/stat.h>

#include <deque>
#include <mutex>

#include "base/log.h"
#include "net/server.h"
#include "tests/support/certificates.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

// How the controller treats one connection.
struct Turn {
  int status = 101;
  std::vector<std::string> replies;  // To the hello.
  bool hang_up = false;
};

Turn Welcoming(bool hang_up = false) {
  return {.replies = {link::Encode(link::Welcome{.agent_id = "a"})}, .hang_up = hang_up};
}

// A real link against a controller that plays a script.
class Script {
 public:
  // Until the link gives up or delivers a message.
  void Play(std::deque<Turn> turns, const std::optional<Token>& token) {
    turns_ = std::move(turns);
    const auto server =
        Must(Server::Start({.listen = "127.0.0.1:0",
                            .certificate_chain = authority_.Sign() + authority_.certificate(),
                            .private_key = authority_.server_key(),
                            .admit = [this](const HttpRequest& head) { return Admit(head); }}));
    const auto message = [this](const link::Message& message) {
      delivered.push_back(message);
      loop->Stop();
    };
    const auto failed = [this](const Error& error) {
      failure = error.message;
      loop->Stop();
    };
    const ControllerLink link(*loop, {{.host = "127.0.0.1", .port = server->port()}, token}, path,
                              Must(LoadIdentity(path, token)),
                              {[] { return link::Hello(); }, [] {}, message, [] {}, failed});
    loop->Run();
  }

  Token Own() const { return Must(LoadIdentity(path, join)).token; }

 private:
  struct Handler : WebSocketHandler {
    Handler(Script& script, Turn turn) : script(script), turn(std::move(turn)) {}
    void OnOpen(std::shared_ptr<WebSocketPeer> opened) override { peer = std::move(opened); }
    void OnClose() override {}
    void OnMessage(std::string bytes) override {
      const std::lock_guard lock(script.mutex_);
      const link::Message message = *link::Decode(bytes);
      if (const auto* problem = std::get_if<link::Problem>(&message)) {
        script.problems.push_back(*problem);
        return peer->Send(link::Encode(link::Wanted{}));
      }
      script.secrets.push_back(std::get<link::Hello>(message).secret);
      for (const std::string& reply : turn.replies) peer->Send(reply);
      if (turn.hang_up) peer->Close();
    }

    Script& script;
    Turn turn;
    std::shared_ptr<WebSocketPeer> peer;
  };

  Admission Admit(const HttpRequest& head) {
    const std::lock_guard lock(mutex_);
    tokens.emplace_back(BearerToken(head).value_or(""));
    const Turn turn = turns_.at(0);
    turns_.pop_front();
    if (turn.status != 101) return ProblemResponse(turn.status, "as scripted");
    return AcceptWebSocket{std::make_shared<Handler>(*this, turn)};
  }

  TestAuthority authority_;
  TemporaryDirectory directory_;
  std::mutex mutex_;
  std::deque<Turn> turns_;

 protected:
  const std::string path = directory_ / "identity";
  const Token join{NewSecret(), authority_.pin()};
  const std::unique_ptr<EventLoop> loop = Must(EventLoop::Create());

  // What the controller saw.
  std::vector<std::string> tokens;
  std::vector<std::string> secrets;
  std::vector<link::Problem> problems;
  // What the link's owner saw.
  std::vector<link::Message> delivered;
  std::string failure;
};

TEST_CASE_METHOD(Script, "enrolment is retried with one secret, which then replaces the token") {
  Play({{.hang_up = true}, Welcoming(true), {.status = 403}}, join);
  CHECK(tokens == std::vector{FormatToken(join), FormatToken(join), FormatToken(Own())});
  CHECK(secrets == std::vector{Own().secret, Own().secret});
  CHECK(Own().secret != join.secret);
  CHECK_THAT(failure, Has("revoked"));
  struct stat file {};
  REQUIRE(stat(path.c_str(), &file) == 0);
  CHECK((file.st_mode & 0777) == 0600);
}

TEST_CASE_METHOD(Script, "an agent that the controller forgot enrols again only with a token") {
  Must(StoreIdentity(path, {{NewSecret(), join.pin}, true}));
  Play({{.status = 401}}, std::nullopt);
  CHECK_THAT(failure, Has("pass a join token"));
  const link::Problem refusal{link::Problem::Code::kRefused, "it is revoked"};
  Play({{.status = 401}, {.replies = {link::Encode(refusal)}}}, join);
  CHECK(tokens == std::vector{FormatToken(Own()), FormatToken(Own()), FormatToken(join)});
  CHECK_THAT(failure, Has("it is revoked"));
}

TEST_CASE_METHOD(Script, "a failing proxy is waited out, and a refused join token is not") {
  Play({{.status = 502}, {.status = 401}}, join);
  CHECK(tokens.size() == 2);
  CHECK_THAT(failure, Has("refused the token") && Has("agent.token"));
}

TEST_CASE_METHOD(Script, "a malformed message from the controller is answered and the link lives") {
  Turn turn = Welcoming();
  turn.replies.emplace_back("not a message");
  Play({turn}, join);
  REQUIRE(problems.size() == 1);
  CHECK(problems[0].code == link::Problem::Code::kMalformed);
  CHECK((delivered == std::vector<link::Message>{link::Wanted{}}));
}

TEST_CASE_METHOD(Script, "a stranger stops a new agent, and an enrolled one keeps trying") {
  const Token elsewhere{NewSecret(), std::string(64, '0')};
  Play({}, elsewhere);
  CHECK_THAT(std::exchange(failure, ""), Has("does not match the pin"));

  Must(StoreIdentity(path, {elsewhere, true}));
  int complaints = 0;
  SetLogSink(
      [&](LogLevel, std::string_view line) {
        if (line.find("does not match the pin") != line.npos && ++complaints == 2) loop->Stop();
      },
      LogLevel::kDebug);
  Play({}, std::nullopt);
  SetLogSink(nullptr);
  CHECK(complaints == 2);
  CHECK(failure.empty());
  CHECK(tokens.empty());
}

TEST_CASE("an identity belongs to one controller once it is enrolled") {
  const TemporaryDirectory directory;
  const std::string path = directory / "identity";
  const Token first{NewSecret(), std::string(64, '1')};
  const Token second{NewSecret(), std::string(64, '2')};
  CHECK_THAT(MustFail(LoadIdentity(path, std::nullopt)), Has("--token"));
  const Identity mistaken = Must(LoadIdentity(path, first));
  const Identity corrected = Must(LoadIdentity(path, second));
  CHECK(corrected.token.secret != mistaken.token.secret);
  Must(StoreIdentity(path, {corrected.token, true}));
  CHECK(Must(LoadIdentity(path, std::nullopt)).token.secret == corrected.token.secret);
  CHECK_THAT(MustFail(LoadIdentity(path, first)), Has("pin"));
  directory.Write("identity", "");
  CHECK_THAT(MustFail(LoadIdentity(path, second)), Has("damaged"));
}

TEST_CASE("the wait doubles to a minute with jitter, and only a lasting link resets it") {
  Backoff backoff;
  for (const Duration least : {250ms, 500ms, 1000ms, 2000ms, 4000ms, 8000ms, 16000ms, 30000ms}) {
    CHECK(backoff.Next(5s, 0) == least);
  }
  CHECK(backoff.Next(0s, 7'000'000'000) == 37s);
  CHECK(backoff.Next(0s, ~uint64_t{0}) < 60s);
  CHECK(backoff.Next(1h, 0) == 250ms);
}

}  // namespace
}  // namespace sonde
