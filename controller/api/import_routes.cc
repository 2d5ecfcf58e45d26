// The route that takes the exported spool of an agent.
#include "base/random.h"
#include "base/text.h"
#include "controller/api/json_writing.h"
#include "controller/api/routes.h"
#include "controller/auth/enrolment.h"
#include "controller/fleet/agents.h"
#include "controller/sessions/boot_guess.h"
#include "controller/sessions/receipts.h"
#include "controller/sessions/sessions.h"
#include "controller/sessions/uploads.h"
#include "schema/link_batch.h"

namespace sonde {
namespace {

namespace json = boost::json;

std::string_view NameOf(link::Receipt::State state) {
  if (state == link::Receipt::State::kCommitted) return "committed";
  return state == link::Receipt::State::kPartial ? "partial" : "rejected";
}

// The Hello is old, so it tells nothing of the agent's skew, and replaces nothing that is known.
Result<AgentRecord> Admit(const Call& call, const link::Batch& batch,
                          const std::optional<AgentRecord>& known) {
  Arrival arrival{.secret_hash = batch.secret_hash,
                  .join_token_id = call.caller.token_id,
                  .new_id = ToHex(RandomBytes(8)),
                  .now = call.services.now()};
  SONDE_ASSIGN(arrival.facts, FactsOf(std::get<link::Hello>(batch.messages.front())));
  if (known && known->revoked) {
    return Fail(ErrorKind::kDenied, "agent {} has been revoked, so its spool is not taken",
                Quote(arrival.facts.name));
  }
  if (!known && call.caller.role != Role::kAdmin) {
    return Fail(ErrorKind::kDenied,
                "agent {} has not joined, so only an admin can import its spool, which enrols it",
                Quote(arrival.facts.name));
  }
  FleetStore& fleet = call.services.store.fleet();
  SONDE_TRY(AdmitAbsentAgent(call.services.store, call.caller, arrival));
  SONDE_ASSIGN(auto agent, fleet.FindAgentBySecret(batch.secret_hash));
  if (!agent) return Fail(ErrorKind::kUnavailable, "the agent was just purged; try again");
  return *std::move(agent);
}

Result<json::object> TakeChunk(Services& services, const std::string& agent_id,
                               const link::Chunk& chunk) {
  SONDE_ASSIGN(const bool known, services.store.windows().HasWindow(WindowOf(agent_id, chunk)));
  SONDE_ASSIGN(const link::Receipt receipt,
               services.uploads.Receive(agent_id, chunk, services.now(), Carrier::kImport));
  return json::object{{"state", NameOf(receipt.state)},
                      {"known", known},
                      {"received", receipt.received},
                      {"reason", ToValidUtf8(receipt.reason)}};
}

Status PostImport(const Call& call) {
  Services& services = call.services;
  SONDE_ASSIGN(const link::Batch batch, link::DecodeBatch(call.request.body));
  SONDE_ASSIGN(const auto known, services.store.fleet().FindAgentBySecret(batch.secret_hash));
  SONDE_ASSIGN(const AgentRecord agent, Admit(call, batch, known));
  SONDE_TRY(GuessExportedBoot(services.store.fleet(), agent.id,
                              std::get<link::Hello>(batch.messages.front()), services.now()));
  json::array receipts;
  json::array closed;
  for (const link::Message& message : batch.messages) {
    if (const auto* chunk = std::get_if<link::Chunk>(&message)) {
      SONDE_ASSIGN(json::object receipt, TakeChunk(services, agent.id, *chunk));
      receipts.emplace_back(std::move(receipt));
    } else if (const auto* report = std::get_if<link::RunReport>(&message)) {
      SONDE_ASSIGN(const auto answer,
                   services.sessions.OnReport(agent.id, *report, services.now()));
      if (!answer) continue;
      closed.emplace_back(json::object{{"session", ToValidUtf8(answer->session)},
                                       {"refusal", ToValidUtf8(answer->refusal)}});
    }
  }
  return call.Answer(200, JsonLine({{"id", agent.id},
                                    {"name", agent.facts.name},
                                    {"enrolled", !known},
                                    {"receipts", std::move(receipts)},
                                    {"closed", std::move(closed)}}));
}

}  // namespace

std::vector<Route> ImportRoutes() {
  return {{.method = "POST",
           .path = "/api/v1/spool-imports",
           .role = Role::kOperator,
           .handle = PostImport,
           .success = 200,
           .summary = "Takes a batch of windows and reports from an agent's exported spool",
           .audit = "spool.import",
           .body_kind = BodyKind::kBytes,
           .max_body = link::kMaxBatchBytes,
           .cost = Cost::kHeavy}};
}

}  // namespace sonde
