#include "tests/controller/rig.h"

#include <array>

#include "controller/api/agent_link.h"
#include "controller/query/aggregate.h"
#include "controller/store/sqlite_store.h"
#include "net/token.h"
#include "profile/builder.h"
#include "profile/encoding.h"
#include "tests/support/test.h"

namespace sonde {

Rig::Rig()
    : store(Must(OpenSqliteStore(directory / "controller.db"))),
      services(*store, std::string(64, 'a')) {}

Session Rig::Start(const SessionRequest& request) {
  return Must(services.sessions.Start(request, "admin", std::nullopt, WallNow()));
}

Session Rig::Find(const Session& session) {
  return Must(services.sessions.Find(session.record.id));
}

void Inbox::Send(std::string message) { messages.push_back(Must(link::Decode(message))); }

ScriptedAgent::ScriptedAgent(Rig& rig, const std::string& name, const AgentLabels& labels,
                             link::Hello hello)
    : handler(MakeAgentLink(rig.services, {Role::kAgent, "agent", "hash of the join token"})) {
  handler->OnOpen(inbox);
  hello.secret = HashSecret(name);
  hello.name = name;
  hello.labels = labels;
  if (hello.boot_id.empty()) hello.boot_id = "boot";
  hello.boot_time = BootTime(std::chrono::hours(1));
  Say(hello);
}

void ScriptedAgent::Say(const link::Message& message) const {
  handler->OnMessage(link::Encode(message));
}

link::Receipt ScriptedAgent::Upload(const link::Chunk& chunk) const {
  Say(chunk);
  return std::get<link::Receipt>(inbox->messages.back());
}

void ScriptedAgent::Finish(const Session& session, uint32_t windows) const {
  Say(link::RunReport{.session = session.record.id,
                      .phase = link::RunPhase::kFinished,
                      .end = link::RunEnd::kDuration,
                      .matched = true,
                      .windows = windows});
}

Result<Profile> Aggregate(Store& store, const Session& session, const Selector& where) {
  SONDE_ASSIGN(QueryResult result, QuerySession(store, session, {.view = {.where = where}}));
  return std::move(result.profile);
}

Profile ProfileOf(const std::map<std::string, int64_t>& weights, const Labels& labels) {
  ProfileBuilder builder;
  for (const auto& [name, weight] : weights) {
    const std::array stack = {builder.InternFrame({"main"}), builder.InternFrame({name})};
    builder.AddStack(stack, builder.InternLabels(labels), std::array<int64_t, 2>{weight, 1});
    ++builder.quality().samples;
  }
  return std::move(builder).Finish();
}

link::Chunk ChunkOf(const Session& session, uint64_t sequence, const Profile& profile) {
  const std::string bytes = Must(EncodeProfile(profile));
  const BootTime start(std::chrono::hours(1) + std::chrono::seconds(10 * sequence));
  return {.id = {.epoch = 7, .sequence = sequence},
          .session = session.record.id,
          .boot_id = "boot",
          .start = start,
          .end = start + std::chrono::seconds(10),
          .size = bytes.size(),
          .bytes = bytes};
}

}  // namespace sonde
