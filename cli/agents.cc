// sonde agents: lists, shows and removes the agents that have joined the controller.
#include <algorithm>

#include "base/text.h"
#include "cli/api_client.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/table.h"

namespace sonde {
namespace {

// Less is the delay of a slow link as likely as a wrong clock.
constexpr Duration kNotableSkew = std::chrono::minutes(1);

struct AgentsFlags {
  std::string agent;
  ApiFlags api;
  std::optional<std::string> selector;
  bool json = false;
};

std::string LabelsOf(const Json& agent) {
  std::string labels;
  for (const std::string& key : agent["labels"].Keys()) {
    labels += fmt::format("{}{}={}", labels.empty() ? "" : ",", key, agent["labels"][key].Text());
  }
  return labels;
}

std::string ListOf(const Json& list) {
  std::string text;
  for (const Json& item : list.Items()) text.append(text.empty() ? "" : ",").append(item.Text());
  return text.empty() ? "none" : text;
}

std::string PresenceOf(const Json& agent) {
  if (!agent["revoked"].Text().empty()) return "revoked";
  return agent["online"].IsTrue() ? "online" : "offline since " + agent["last_seen"].Text();
}

std::string SizeOf(const Json& bytes) {
  constexpr int64_t kKibibyte = 1024;
  const int64_t size = bytes.Integer();
  if (size < kKibibyte * kKibibyte)
    return fmt::format("{} KiB", (size + kKibibyte - 1) / kKibibyte);
  return fmt::format("{:.1f} MiB", static_cast<double>(size) / (kKibibyte * kKibibyte));
}

std::string UsageOf(const Json& used, const Json& limit) {
  return limit.Integer() == 0 ? "" : SizeOf(used) + " of " + SizeOf(limit);
}

std::string BacklogOf(const Json& agent) {
  const int64_t windows = agent["spool"]["pending_windows"].Integer();
  if (windows == 0) return agent["spool"].Keys().empty() ? "unknown" : "none";
  return fmt::format("{} window{}, {}", windows, windows == 1 ? "" : "s",
                     SizeOf(agent["spool"]["pending_bytes"]));
}

// What an operator should know of.
std::vector<std::string> NoticesOf(const Json& agent) {
  std::vector<std::string> lines;
  for (const Json& notice : agent["notices"].Items()) lines.push_back(notice.Text());
  for (const Json& plan : agent["plans"].Items()) {
    if (plan["problem"].Text().empty()) continue;
    lines.push_back(fmt::format("plan {}: {}", plan["plan"].Text(), plan["problem"].Text()));
  }
  const Json budget = agent["budget"];
  if (budget["spent"].IsTrue()) {
    lines.push_back(fmt::format("its daily budget of {} is spent, so uploads wait",
                                SizeOf(budget["daily_bytes"])));
  }
  const Duration skew(agent["clock_skew_nanoseconds"].Integer());
  if (const Duration size = std::chrono::abs(skew); size >= kNotableSkew) {
    const Duration rounded = size < std::chrono::days(2)
                                 ? Duration(std::chrono::round<std::chrono::minutes>(size))
                                 : std::chrono::round<std::chrono::days>(size);
    lines.push_back(fmt::format("its clock is {} {}", FormatDuration(rounded),
                                skew == size ? "ahead" : "behind"));
  }
  return lines;
}

TableRow RowOf(const Json& agent) {
  return {agent["name"].Text(),      agent["id"].Text(), PresenceOf(agent),
          ListOf(agent["samplers"]), LabelsOf(agent),    BacklogOf(agent)};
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
    std::vector<TableRow> rows = {{"NAME", "ID", "STATE", "SAMPLERS", "LABELS", "BACKLOG"}};
    for (const Json& agent : agents) rows.push_back(RowOf(agent));
    SONDE_TRY(PrintResult(FormatTable(std::move(rows))));
    for (const Json& agent : agents) {
      for (const std::string& line : NoticesOf(agent))
        PrintMessage(Printable(agent["name"].Text() + ": " + line));
    }
  }
  return kExitSuccess;
}

Result<int> RunShow(const AgentsFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const Json agent, api.Get("/agents/" + PercentEncode(flags.agent)));
  std::vector<TableRow> rows = {
      {"Name", agent["name"].Text()},
      {"Id", agent["id"].Text()},
      {"State", PresenceOf(agent)},
      {"Labels", LabelsOf(agent)},
      {"Host", agent["hostname"].Text()},
      {"Kernel", agent["kernel"].Text()},
      {"Release", agent["release"].Text()},
      {"Samplers", ListOf(agent["samplers"])},
      {"Features", ListOf(agent["features"])},
      {"Backlog", BacklogOf(agent)},
      {"Spool", UsageOf(agent["spool"]["bytes"], agent["spool"]["quota"])},
      {"Sent today", UsageOf(agent["budget"]["sent_today"], agent["budget"]["daily_bytes"])}};
  for (const std::string& line : NoticesOf(agent)) rows.push_back({"Notice", line});
  std::erase_if(rows, [](const TableRow& row) { return row[1].empty(); });
  SONDE_TRY(PrintResult(flags.json ? agent.Serialize() + "\n" : FormatTable(std::move(rows))));
  return kExitSuccess;
}

Result<int> RunRemove(const AgentsFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const Json agent, api.Delete("/agents/" + PercentEncode(flags.agent)));
  PrintMessage(
      Printable(fmt::format("Removed agent {} ({}). It cannot connect again, and its results stay.",
                            agent["name"].Text(), agent["id"].Text())));
  return kExitSuccess;
}

// Declares a subcommand that is about one agent.
AgentsFlags& DeclareAgent(Command& command, Result<int> (*run)(const AgentsFlags&)) {
  auto& flags = command.Keep<AgentsFlags>();
  command.AddPositional("AGENT", &flags.agent, "Its name or id").Required();
  AddApiFlags(command, &flags.api);
  command.OnRun([&flags, run] { return run(flags); });
  return flags;
}

}  // namespace

void AddAgentsCommand(Command& sonde) {
  Command& command = sonde.AddCommand("agents", "List the agents of a controller");
  auto& flags = command.Keep<AgentsFlags>();
  command.AddOption("--agents", "SELECTOR", &flags.selector, "Only those that match");
  command.AddFlag("--json", &flags.json, "Print JSON");
  AddApiFlags(command, &flags.api);
  command.OnRun([&flags] { return RunAgents(flags); });
  Command& show = command.AddCommand("show", "Show an agent, with its backlog and notices");
  show.AddFlag("--json", &DeclareAgent(show, RunShow).json, "Print JSON");
  DeclareAgent(
      command.AddCommand("remove", "Revoke an agent and take it off the list; its results stay"),
      RunRemove);
  AddRevokeAgentCommand(command);
}

}  // namespace sonde
