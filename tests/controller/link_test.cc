#include "controller/api/agent_link.h"
#include "controller/sessions/state.h"
#include "controller/store/fleet_store.h"
#include "profile/truncate.h"
#include "tests/controller/rig.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;
using State = link::Receipt::State;

link::Chunk Piece(link::Chunk chunk, size_t offset, size_t size = std::string::npos) {
  chunk.offset = offset;
  chunk.bytes = chunk.bytes.substr(offset, size);
  return chunk;
}

TEST_CASE_METHOD(Rig, "a second connection of an agent replaces the first and gets its runs") {
  auto first = std::make_unique<ScriptedAgent>(*this, "web");
  const Session session = Start();
  const ScriptedAgent second(*this, "web");
  CHECK(first->inbox->closed);
  CHECK(second.inbox->Last<link::Welcome>() == first->inbox->Last<link::Welcome>());
  CHECK(second.inbox->Last<link::Wanted>().runs.at(0).session == session.record.id);
  first.reset();
  CHECK(Start().runs.at(0).progress.state == RunState::kPending);
  CHECK(second.inbox->Last<link::Wanted>().runs.size() == 2);
}

TEST_CASE_METHOD(Rig, "an upload resumes on a new connection, and a resend counts once") {
  auto agent = std::make_unique<ScriptedAgent>(*this, "web");
  const Session session = Start();
  const link::Chunk whole = ChunkOf(session, 0, ProfileOf({{"f", 5}, {"g", 7}}));
  CHECK(agent->Upload(Piece(whole, 0, 10)).received == 10);
  CHECK(agent->Upload(Piece(whole, 0, 10)).received == 10);
  CHECK(agent->Upload(Piece(whole, 20)).received == 10);
  agent = std::make_unique<ScriptedAgent>(*this, "web");
  CHECK(agent->Upload(Piece(whole, 10)).state == State::kCommitted);
  CHECK(agent->Upload(whole).state == State::kCommitted);
  agent->Finish(session, 1);
  CHECK(agent->Upload(whole).state == State::kCommitted);

  const Session done = Find(session);
  CHECK(Judge(done).complete);
  CHECK(done.runs[0].progress.windows_committed == 1);
  CHECK(Must(QualityOf(done.runs[0].progress)).samples == 2);
}

TEST_CASE_METHOD(Rig, "a run's quality adds up the weight that its windows truncated") {
  const ScriptedAgent agent(*this, "web");
  const Session session = Start();
  const Profile cut = Truncate(ProfileOf({{"f", 50}, {"g", 3}, {"h", 4}}), 3);
  agent.Upload(ChunkOf(session, 0, cut));
  agent.Upload(ChunkOf(session, 1, cut));
  CHECK(Must(QualityOf(Find(session).runs[0].progress)).truncated == 14);
}

TEST_CASE_METHOD(Rig, "an agent can neither report on nor upload to another's run") {
  const ScriptedAgent owner(*this, "web");
  const ScriptedAgent other(*this, "db");
  const Session session = Start({.agents = "agent=web"});
  CHECK(other.inbox->Last<link::Wanted>().runs.empty());
  CHECK(other.Upload(ChunkOf(session, 0, ProfileOf({{"f", 1}}))).state == State::kRejected);
  other.Finish(session, 1);
  CHECK(Find(session).runs.at(0).progress == RunProgress());
}

TEST_CASE_METHOD(Rig, "malformed messages and windows get an error, and the link goes on") {
  const ScriptedAgent agent(*this, "web");
  const Session session = Start();
  agent.handler->OnMessage("not a message");
  CHECK(agent.inbox->Last<link::Problem>().code == link::Problem::Code::kMalformed);
  const link::Chunk good = ChunkOf(session, 0, ProfileOf({{"f", 1}}));
  link::Chunk bad = good;
  bad.bytes.assign(bad.size, 'x');
  CHECK(agent.Upload(bad).state == State::kRejected);
  CHECK(Find(session).runs[0].progress.windows_committed == 0);
  CHECK(agent.Upload(good).state == State::kCommitted);
  CHECK_FALSE(agent.inbox->closed);
}

TEST_CASE_METHOD(Rig, "a link is closed if no Hello has come in time, whatever else has") {
  const auto inbox = std::make_shared<Inbox>();
  const auto mute = MakeAgentLink(services, {Role::kAgent, "agent", "hash of the join token"});
  mute->OnOpen(inbox);
  mute->OnMessage("not a message");
  CHECK_FALSE(inbox->closed);
  mute->OnGreetingDue();
  CHECK(inbox->closed);

  const ScriptedAgent agent(*this, "web");
  agent.handler->OnGreetingDue();
  CHECK_FALSE(agent.inbox->closed);
}

TEST_CASE_METHOD(Rig, "an agent with a label past the limits is refused and not enrolled") {
  const ScriptedAgent agent(*this, "web", {{"region", std::string(256, 'x')}});
  CHECK(agent.inbox->Last<link::Problem>().code == link::Problem::Code::kRefused);
  CHECK_THAT(agent.inbox->Last<link::Problem>().message, Has("255 bytes"));
  CHECK(agent.inbox->closed);
  CHECK(Must(store->fleet().ListAgents(0, 10)).empty());
}

TEST_CASE_METHOD(Rig, "an agent is refused a label that the controller's own would hide") {
  const std::string key = GENERATE("agent", "agent_id");
  const ScriptedAgent agent(*this, "web", {{key, "db"}});
  CHECK(agent.inbox->Last<link::Problem>().code == link::Problem::Code::kRefused);
  CHECK_THAT(agent.inbox->Last<link::Problem>().message, Has('"' + key + '"'));
  CHECK(Must(store->fleet().ListAgents(0, 10)).empty());
}

TEST_CASE_METHOD(Rig, "past the memory budget the idlest unfinished upload starts again") {
  const ScriptedAgent one(*this, "a");
  const ScriptedAgent two(*this, "b");
  const Session session = Start();
  const link::Chunk whole = ChunkOf(session, 0, ProfileOf({{"f", 1}}));
  Uploads uploads(*store, 30);
  const auto received = [&](size_t run, size_t size) {
    return Must(uploads.Receive(session.runs[run].agent_id, Piece(whole, 0, size), WallNow()))
        .received;
  };
  CHECK(received(0, 20) == 20);
  CHECK(received(1, 20) == 20);
  CHECK(received(1, 0) == 20);
  CHECK(received(0, 0) == 0);
}

TEST_CASE("a window lands on the controller's clock, whatever the agent's says") {
  const WallTime noon(1000h);
  const link::Chunk chunk{.start = BootTime(60s), .end = BootTime(70s), .wall_start = WallTime(5s)};
  const WindowRecord known = PlaceWindow("a", chunk, noon, noon, noon + 1h);
  CHECK(known.start == noon + 60s);
  CHECK(known.end == noon + 70s);
  CHECK_FALSE(known.estimated);
  const WindowRecord guessed = PlaceWindow("a", chunk, std::nullopt, noon, noon + 1h);
  CHECK(guessed.start == noon);
  CHECK(guessed.end == noon + 10s);
  CHECK(guessed.estimated);
}

}  // namespace
}  // namespace sonde
