#include "cli/plan_commands.h"

#include "base/text.h"
#include "cli/api_client.h"
#include "cli/output.h"
#include "cli/recording_flags.h"
#include "cli/session_request.h"
#include "cli/session_text.h"
#include "cli/table.h"
#include "profile/selector.h"
#include "profile/truncate.h"

namespace sonde {
namespace {

// Each subcommand has some of these.
struct PlanFlags {
  std::string kind;
  ApiFlags api;
  std::string id;
  bool json = false;
  std::string name;
  std::string agents;
  RecordingFlags recording;
  int64_t upload_nodes = kDefaultUploadNodes;
  PlanFields own_fields;

  std::string Collection() const { return kind + "s"; }
  std::string Path() const { return fmt::format("/{}/{}", Collection(), PercentEncode(id)); }
};

std::string WhenOf(const Json& plan) {
  if (const std::string every = plan["every"].Text(); !every.empty()) {
    const std::string jitter = plan["jitter"].Text();
    return "every " + every + (jitter == "0s" ? "" : ", up to " + jitter + " late");
  }
  if (!plan["sdk"].Text().empty()) return "the SDK fires " + plan["sdk"].Text();
  const std::string cpu = plan["cpu_above"].Text();
  return fmt::format("{} above {} for {}", cpu.empty() ? "memory" : "CPU",
                     cpu.empty() ? plan["memory_above"].Text() : cpu, plan["for"].Text());
}

std::string CoverageOf(const Json& plan) {
  const Json coverage = plan["coverage"];
  std::string text = std::to_string(coverage["matched"].Integer());
  for (const std::string_view part : {"waiting", "unable", "lingering"}) {
    if (const int64_t count = coverage[part].Integer()) text += fmt::format(", {} {}", count, part);
  }
  return text;
}

void PrintNotes(const Json& plan) {
  for (const Json& note : plan["notes"].Items()) PrintMessage("Note: " + Printable(note.Text()));
}

std::string ProblemsTable(const Json& plan) {
  const std::vector<Json> problems = plan["problems"].Items();
  if (problems.empty()) return "";
  std::vector<TableRow> rows = {{"AGENT", "CANNOT RUN IT BECAUSE"}};
  for (const Json& one : problems) rows.push_back({one["agent"].Text(), one["reason"].Text()});
  const int64_t more = plan["coverage"]["unable"].Integer() - std::ssize(problems);
  return "\n" + FormatTable(std::move(rows)) + (more > 0 ? fmt::format("and {} more\n", more) : "");
}

std::string SessionsTable(const Json& plan) {
  std::vector<TableRow> rows = {{"LATEST SESSIONS", "CREATED", "AGENT", "STATE", "CAUSE"}};
  for (const Json& session : plan["sessions"].Items()) {
    rows.push_back({session["id"].Text(), session["created"].Text(), session["agent"].Text(),
                    StateOf(session), session["cause"].Text()});
  }
  return rows.size() == 1 ? "" : "\n" + FormatTable(std::move(rows));
}

Result<int> RunCreate(const PlanFlags& flags) {
  SONDE_TRY(Selector::Parse(flags.agents).Within("--agents"));
  SONDE_ASSIGN(const std::string recording,
               RecordingFieldsJson(flags.recording, flags.upload_nodes));
  SONDE_ASSIGN(const std::string own, flags.own_fields());
  std::string body =
      fmt::format(R"({{"agents":{},{}{}{}}})", JsonText(flags.agents), recording, own,
                  flags.name.empty() ? "" : ",\"name\":" + JsonText(flags.name));
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const Json plan, api.Post("/" + flags.Collection(), std::move(body)));
  const std::string id = Printable(plan["id"].Text());
  SONDE_TRY(PrintResult((flags.json ? plan.Serialize() : id) + "\n"));
  const int64_t matched = plan["coverage"]["matched"].Integer();
  if (const int64_t unable = plan["coverage"]["unable"].Integer(); unable > 0) {
    PrintMessage(
        fmt::format("{} of the {} matching agents cannot run it; `sonde {} show {}` says why.",
                    unable, matched, flags.kind, id));
  }
  PrintNotes(plan);
  return kExitSuccess;
}

Result<int> RunList(const PlanFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const auto plans, api.List(flags.Collection()));
  if (flags.json) {
    SONDE_TRY(PrintResult(ListJson(flags.Collection(), plans)));
  } else if (plans.empty()) {
    PrintMessage(fmt::format("There are no {0}s. `sonde {0} create` makes one.", flags.kind));
  } else {
    std::vector<TableRow> rows = {
        {"ID", "NAME", "STATE", "WHEN", "RECORDING", "TARGET", "SELECTOR", "AGENTS"}};
    for (const Json& plan : plans) {
      const std::string id = plan["id"].Text();
      rows.push_back({id, plan["name"].Text() == id ? "-" : plan["name"].Text(),
                      plan["state"].Text(), WhenOf(plan), RecordingOf(plan), TargetOf(plan),
                      plan["agents"].Text(), CoverageOf(plan)});
    }
    SONDE_TRY(PrintResult(FormatTable(std::move(rows))));
  }
  return kExitSuccess;
}

Result<int> RunShow(const PlanFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const Json plan, api.Get(flags.Path()));
  if (flags.json) {
    SONDE_TRY(PrintResult(plan.Serialize() + "\n"));
    return kExitSuccess;
  }
  const int64_t look_back_hz = plan["look_back_hz"].Integer();
  std::vector<TableRow> rows = {
      {"Id", plan["id"].Text()},
      {"Name", plan["name"].Text() == plan["id"].Text() ? "" : plan["name"].Text()},
      {"State", plan["state"].Text()},
      {"Created", plan["created"].Text()},
      {"When", WhenOf(plan)},
      {"Cooldown", plan["cooldown"].Text()},
      {"Look-back",
       look_back_hz == 0 ? "" : fmt::format("{} at {} Hz", plan["look_back"].Text(), look_back_hz)},
      {"Target", TargetOf(plan)},
      {"Recording", RecordingOf(plan)},
      {"Selector", plan["agents"].Text()},
      {"Agents", CoverageOf(plan)},
      {"Runs",
       fmt::format("{} started, {} missed", plan["fired"].Integer(), plan["missed"].Integer())}};
  std::erase_if(rows, [](const TableRow& row) { return row[1].empty(); });
  // Agents forget their counts with the plan.
  if (plan["state"].Text() != "active") rows.pop_back();
  SONDE_TRY(PrintResult(FormatTable(std::move(rows)) + ProblemsTable(plan) + SessionsTable(plan)));
  PrintNotes(plan);
  return kExitSuccess;
}

Result<int> Conclude(const PlanFlags& flags, const Result<Json>& plan, std::string_view message) {
  if (!plan) return plan.error();
  if (flags.json) SONDE_TRY(PrintResult(plan->Serialize() + "\n"));
  PrintMessage(message);
  return kExitSuccess;
}

Result<int> RunPause(const PlanFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  return Conclude(flags, api.Post(flags.Path() + "/pause", ""),
                  "Paused. An agent that is offline goes on until it next connects.");
}

Result<int> RunResume(const PlanFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  return Conclude(flags, api.Post(flags.Path() + "/resume", ""), "Resumed.");
}

Result<int> RunDelete(const PlanFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  return Conclude(
      flags, api.Delete(flags.Path()),
      "Deleted; its sessions are kept. An agent that is offline goes on until it next connects.");
}

}  // namespace

void AddPlanCommands(Command& parent, const std::string& kind, PlanFields (*declare)(Command&)) {
  const auto add = [&](const std::string& name, const std::string& description,
                       Result<int> (*run)(const PlanFlags&)) {
    Command& command = parent.AddCommand(name, description);
    auto& flags = command.Keep<PlanFlags>();
    flags.kind = kind;
    if (run == RunCreate) {
      command.AddPositional("NAME", &flags.name, "What to call it in lists and in its sessions");
      command
          .AddOption("--agents", "SELECTOR", &flags.agents,
                     "Such as region=eu, agent=NAME or '*'; also those that join later")
          .Required();
      flags.own_fields = declare(command);
      AddRecordingFlags(command, &flags.recording);
      command.AddInteger("--upload-nodes", &flags.upload_nodes, 1, kMaxUploadNodes,
                         "The nodes of each tree that an agent uploads");
    } else if (run != RunList) {
      command.AddPositional("ID", &flags.id, "The " + kind).Required();
    }
    command.AddFlag("--json", &flags.json, "Print JSON");
    AddApiFlags(command, &flags.api);
    command.OnRun([&flags, run] { return run(flags); });
  };
  add("create", "Create a " + kind + " and print its id", RunCreate);
  add("list", "List " + kind + "s, newest first", RunList);
  add("show", "Show a " + kind + ", its agents and its latest sessions", RunShow);
  add("pause", "Take a " + kind + " from its agents for now", RunPause);
  add("resume", "Give a paused " + kind + " back to its agents", RunResume);
  add("delete", "End a " + kind + ", keeping its sessions", RunDelete);
}

Result<std::string> DurationField(std::string_view option, std::string_view field,
                                  const std::optional<std::string>& value) {
  if (!value) return std::string();
  SONDE_TRY(ParseDuration(*value).Within(option));
  return TextFieldJson(field, value);
}

}  // namespace sonde
