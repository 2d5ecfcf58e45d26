#include "agent/link/controller_link.h"

#include <sys/stat.h>

#include <deque>
#include <mutex>
#include <random>

#include "base/file.h"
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
  HttpFields headers;  // Of a refusal.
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
    ++epoch_;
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
    const ControllerLink link(
        *loop, {{.host = "127.0.0.1", .port = server->port()}, token}, path,
        Must(LoadIdentity(path, token)),
        {[this] { return link::Hello{.epoch = epoch_}; }, [] {}, message, [] {}, failed});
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
      script.lineages.push_back(std::get<link::Hello>(message).lineage);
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
    times.push_back(BootNow());
    if (turn.status != 101) return HttpResponse{turn.status, turn.headers};
    return AcceptWebSocket{std::make_shared<Handler>(*this, turn)};
  }

  TestAuthority authority_;
  TemporaryDirectory directory_;
  std::mutex mutex_;
  std::deque<Turn> turns_;
  uint64_t epoch_ = 0;

 protected:
  const std::string path = directory_ / "identity";
  const Token join{NewSecret(), authority_.pin()};
  const std::unique_ptr<EventLoop> loop = Must(EventLoop::Create());

  // What the controller saw.
  std::vector<std::string> tokens;
  std::vector<std::string> secrets;
  std::vector<std::vector<uint64_t>> lineages;
  std::vector<BootTime> times;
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

TEST_CASE_METHOD(Script,
                 "an agent whose welcome was lost gets in though its join token is used up") {
  Turn turn = Welcoming();
  turn.replies.push_back(link::Encode(link::Wanted{}));
  Play({{.hang_up = true}, {.status = 401}, turn}, join);
  CHECK(tokens == std::vector{FormatToken(join), FormatToken(join), FormatToken(Own())});
  CHECK(delivered.size() == 1);
}

TEST_CASE_METHOD(Script, "a failing proxy is waited out, and a refused join token is not") {
  Play({{.status = 502}, {.status = 401}}, join);
  CHECK(tokens.size() == 2);
  CHECK_THAT(failure, Has("refused the token") && Has("agent.token"));
}

TEST_CASE_METHOD(Script, "an agent that is told to come back in two seconds is not early") {
  Play({{.status = 429, .headers = {{"Retry-After", "2"}}}, {.status = 401}}, join);
  REQUIRE(times.size() == 2);
  CHECK(times[1] - times[0] >= 2s);
}

TEST_CASE_METHOD(Script, "a welcome in another version stops the agent and says what to upgrade") {
  Play({{.replies = {link::Encode(link::Welcome{.version = 99})}}}, join);
  CHECK_THAT(failure, Has("version 99") && Has("upgrade the agent"));
}

TEST_CASE_METHOD(Script, "the lineage grows by each start that reaches the controller") {
  const Turn refusing{.replies = {link::Encode(link::Problem{link::Problem::Code::kRefused})}};
  Play({{.hang_up = true}, refusing}, join);
  Play({{.status = 403}}, join);
  Play({refusing}, join);
  CHECK(lineages == std::vector<std::vector<uint64_t>>{{1}, {1}, {1, 3}});
}

TEST_CASE_METHOD(Script,
                 "a duplicate identity is not used again, and is set aside with its spool") {
  const std::string data = path.substr(0, path.rfind('/'));
  Must(WriteFileAtomically(data + "/spool.db", "copied"));
  const std::string secret = Own().secret;
  CHECK_FALSE(HasDuplicateIdentity(data));
  Play({{.replies = {link::Encode(link::Problem{link::Problem::Code::kDuplicate})}}}, join);
  CHECK_THAT(MustFail(LoadIdentity(path, std::nullopt)), Has("copy") && Has("join token"));
  REQUIRE(HasDuplicateIdentity(data));
  CHECK(Must(ReadFile(Must(SetDuplicateAside(data)) + "/spool.db")) == "copied");
  CHECK_FALSE(ReadFile(data + "/spool.db").ok());
  CHECK(Own().secret != secret);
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
  Backoff backoff(30s);
  for (const Duration least : {250ms, 500ms, 1000ms, 2000ms, 4000ms, 8000ms, 16000ms, 30000ms}) {
    CHECK(backoff.Next(5s, 0) == least);
  }
  CHECK(backoff.Next(0s, 7'000'000'000) == 37s);
  CHECK(backoff.Next(0s, ~uint64_t{0}) < 60s);
  CHECK(backoff.Next(1h, 0) == 250ms);
}

TEST_CASE("2,000 agents that lose their controller at once return at under 500 a second") {
  std::mt19937_64 random(1);
  std::map<int64_t, int> in_second;
  for (int agent = 0; agent < 2000; ++agent) ++in_second[Backoff(30s).Next(24h, random()) / 1s];
  for (const auto& [second, agents] : in_second) CHECK(agents < 500);
}

TEST_CASE("a device with a heartbeat of an hour tries at most 40 times in a day offline") {
  Backoff backoff(1h);
  int tries = 0;
  for (Duration time{0}; time < 24h; time += backoff.Next(0s, 0)) ++tries;
  CHECK(tries <= 40);
}

TEST_CASE("a pause that the server asks for is kept, spread out, and at most two hours") {
  CHECK(Backoff(30s).Next(0s, 0, 10s) == 10s);
  CHECK(Backoff(30s).Next(0s, 7'000'000'000, 10s) == 17s);
  CHECK(Backoff(30s).Next(0s, ~uint64_t{0}, 1000h) < 2h);
}

}  // namespace
}  // namespace sonde
