// sonde agents: lists the agents that have joined the controller.
#include <algorithm>

#include "cli/api_client.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/table.h"

namespace sonde {
namespace {

struct AgentsFlags {
  ApiFlags api;
  std::optional<std::string> selector;
  bool json = false;
};

TableRow RowOf(const Json& agent) {
  std::string labels;
  for (const std::string& key : agent["labels"].Keys()) {
    labels += fmt::format("{}{}={}", labels.empty() ? "" : ",", key, agent["labels"][key].Text());
  }
  std::string samplers;
  for (const Json& sampler : agent["samplers"].Items()) {
    samplers.append(samplers.empty() ? "" : ",").append(sampler.Text());
  }
  return {agent["name"].Text(), agent["id"].Text(),
          agent["online"].IsTrue() ? "online" : "offline since " + agent["last_seen"].Text(),
          samplers.empty() ? "none" : samplers, labels};
}

Result<int> RunAgents(const AgentsFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  const std::string filter = flags.selector ? "&agents=" + PercentEncode(*flags.selector) : "";
  SONDE_ASSIGN(auto agents, api.List("agents", filter));
  std::ranges::stable_sort(agents, {}, [](const Json& agent) { return agent["name"].Text(); });
  if (flags.json) {
    SONDE_TRY(PrintResult(ListJson("agents", agents)));
  } else if (agents.empty()) {
    PrintMessage(flags.selector ? "No agent matches."
                                : "No agent has joined. Start sonde-agent with a join token.");
  } else {
    std::vector<TableRow> rows = {{"NAME", "ID", "STATE", "SAMPLERS", "LABELS"}};
    for (const Json& agent : agents) rows.push_back(RowOf(agent));
    SONDE_TRY(PrintResult(FormatTable(std::move(rows))));
  }
  return kExitSuccess;
}

}  // namespace

void AddAgentsCommand(Command& sonde) {
  Command& command = sonde.AddCommand("agents", "List the agents of a controller");
  auto& flags = command.Keep<AgentsFlags>();
  command.AddOption("--agents", "SELECTOR", &flags.selector, "Only those that match");
  command.AddFlag("--json", &flags.json, "Print JSON");
  AddApiFlags(command, &flags.api);
  command.OnRun([&flags] { return RunAgents(flags); });
}

}  // namespace sonde
