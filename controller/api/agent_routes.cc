// The routes about agents, and their link.
#include "base/text.h"
#include "controller/api/json_writing.h"
#include "controller/api/paging.h"
#include "controller/api/responses.h"
#include "controller/api/routes.h"
#include "controller/fleet/agents.h"
#include "controller/fleet/registry.h"

namespace sonde {
namespace {

namespace json = boost::json;

constexpr Duration kProcessesTimeout = std::chrono::seconds(30);

std::string AgentsJson(std::span<const AgentRecord> agents, std::optional<int64_t> next,
                       WallTime now) {
  json::array items;
  for (const AgentRecord& agent : agents) {
    const AgentFacts& facts = agent.facts;
    items.emplace_back(
        json::object{{"id", agent.id},
                     {"name", facts.name},
                     {"labels", ObjectOf(facts.labels)},
                     {"online", agent.presence.online},
                     {"last_seen", FormatTime(agent.presence.online ? now : agent.presence.since)},
                     {"enrolled", FormatTime(agent.enrolled)},
                     {"release", facts.release},
                     {"hostname", facts.hostname},
                     {"kernel", facts.kernel},
                     {"architecture", facts.architecture},
                     {"embedded", facts.embedded},
                     {"durable", facts.durable},
                     {"samplers", ArrayOf(facts.samplers)},
                     {"notices", ArrayOf(facts.notices)}});
  }
  return JsonLine({{"agents", std::move(items)}, {"next", CursorJson(next)}});
}

std::string ProcessesJson(const link::ProcessList& list) {
  json::array items;
  for (const link::Process& process : list.processes) {
    items.emplace_back(json::object{{"pid", process.pid},
                                    {"comm", ToValidUtf8(process.comm)},
                                    {"executable", ToValidUtf8(process.executable)},
                                    {"cpu_nanoseconds", process.cpu_time.count()}});
  }
  return JsonLine({{"processes", std::move(items)}, {"omitted", list.omitted}});
}

Status GetAgents(const Call& call) {
  SONDE_ASSIGN(const Page page, PageOf(call));
  SONDE_ASSIGN(const Selector selector, Selector::Parse(call.Query("agents").value_or("*")));
  SONDE_ASSIGN(auto agents, SelectAgents(call.services.store, selector, page.cursor.value_or(0),
                                         page.limit + 1));
  const auto next = page.Trim<AgentRecord>(agents, [](const auto& last) { return last.position; });
  return call.Answer(200, AgentsJson(agents, next, call.services.now()));
}

Status GetProcesses(const Call& call) {
  SONDE_ASSIGN(const AgentRecord agent, FindAgent(call.services.store, call.id));
  const auto connection = call.services.registry.Find(agent.id);
  if (!connection) {
    return Fail(ErrorKind::kConflict, "agent {} is offline", Quote(agent.facts.name));
  }
  call.responder->SendAfter(kProcessesTimeout, ProblemResponse(504, "the agent did not answer"));
  connection->AskForProcesses([responder = call.responder](const Result<link::ProcessList>& list) {
    responder->Send(list ? JsonResponse(200, ProcessesJson(*list)) : ErrorResponse(list.error()));
  });
  return {};
}

}  // namespace

std::vector<Route> AgentRoutes() {
  return {
      {.method = "GET",
       .path = link::kLinkPath,
       .role = Role::kAgent,
       .handle = nullptr,
       .success = 101,
       .summary = "The WebSocket of an agent"},
      {.method = "GET",
       .path = "/api/v1/agents",
       .role = Role::kViewer,
       .handle = GetAgents,
       .success = 200,
       .summary = "Lists agents",
       .query = Paged({{"agents", "string", "A selector over the agents' labels"}})},
      {.method = "GET",
       .path = "/api/v1/agents/{id}/processes",
       .role = Role::kViewer,
       .handle = GetProcesses,
       .success = 200,
       .summary = "Lists what an agent could profile"},
  };
}

}  // namespace sonde
