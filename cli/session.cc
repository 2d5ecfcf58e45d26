// sonde session: profiles a fleet through its controller.
#include <algorithm>
#include <map>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/recording_flags.h"
#include "cli/refine.h"
#include "cli/session_request.h"
#include "cli/session_result.h"
#include "cli/session_text.h"
#include "cli/table.h"
#include "profile/truncate.h"

namespace sonde {
namespace {

constexpr std::string_view kExitCodes =
    "Exits with 5 if the result lacks something, such as an agent; what arrived is still written.";

// Each subcommand has some of these.
struct SessionFlags {
  ApiFlags api;
  std::string id;
  bool json = false;
  int64_t limit = 20;
  std::optional<std::string> agents;
  RecordingFlags recording;
  int64_t upload_nodes = kDefaultUploadNodes;
  std::optional<std::string> expires;
  std::optional<std::string> pick;
  std::optional<std::string> start_at;
  std::optional<std::string> idempotency_key;
  bool dry_run = false;
  std::map<std::string, std::optional<std::string>> filters;  // By their names in the API.
  bool all = false;
  bool wait = false;
  std::optional<std::string> timeout;
  OutputFlags output;

  bool WantsOutput() const { return output.path || output.format || output.view != ViewText(); }
};

// What to do once the session is known. Checked before anything is asked of the controller.
struct Delivery {
  std::optional<Duration> timeout;
  std::optional<Output> output;

  static Result<Delivery> Prepare(const SessionFlags& flags) {
    Delivery delivery;
    if (flags.timeout) {
      SONDE_ASSIGN(delivery.timeout, ParseDuration(*flags.timeout).Within("--timeout"));
    }
    if (flags.WantsOutput()) {
      SONDE_ASSIGN(delivery.output, Output::Prepare(flags.output));
    }
    return delivery;
  }

  Result<int> Run(const ApiClient& api, Json session, bool wait) const {
    if (wait) {
      SONDE_ASSIGN(session, WaitForSession(api, session, timeout));
    }
    return DeliverSession(api, session, output);
  }
};

Result<std::string> RequestOf(const SessionFlags& flags) {
  SONDE_ASSIGN(std::string body, RecordingFieldsJson(flags.recording, flags.upload_nodes));
  body += TextFieldJson("agents", flags.agents);
  body += TextFieldJson("expires", flags.expires);
  body += TextFieldJson("start_at", flags.start_at);
  if (flags.pick) {
    SONDE_ASSIGN(const int64_t pick, ParseIntegerOption("--pick", *flags.pick, 1, INT32_MAX));
    body += fmt::format(R"(,"pick":{})", pick);
  }
  if (flags.dry_run) body += R"(,"dry_run":true)";
  return "{" + body + "}";
}

Result<HttpFields> HeadersOf(const SessionFlags& flags) {
  if (!flags.idempotency_key) return HttpFields();
  const std::string& key = *flags.idempotency_key;
  if (key.empty() || !std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; })) {
    return Fail(ErrorKind::kInvalid, "--idempotency-key must be printable ASCII without spaces");
  }
  return HttpFields{{"Idempotency-Key", key}};
}

void PrintChoice(const Json& session) {
  if (session["pick"].Integer() != 0) {
    PrintMessage(fmt::format("Picked {} of the {} agents that match.",
                             session["counts"]["runs"].Integer(),
                             session["counts"]["matched"].Integer()));
  }
  if (const std::string start = session["start_at"].Text(); !start.empty()) {
    PrintMessage(fmt::format("The start is at {}.", Printable(start)));
  }
}

Result<int> ShowDryRun(const Json& dry_run, bool json) {
  SONDE_TRY(PrintResult(json ? dry_run.Serialize() + "\n" : DryRunTable(dry_run)));
  PrintChoice(dry_run);
  PrintMessage("This was a dry run; nothing was started.");
  return kExitSuccess;
}

Result<int> RunStart(const SessionFlags& flags) {
  if (!flags.wait && (flags.timeout || flags.WantsOutput())) {
    return Fail(ErrorKind::kInvalid, "--timeout, -o and the options of a view need --wait");
  }
  if (flags.json && !flags.dry_run) {
    return Fail(ErrorKind::kInvalid,
                "--json needs --dry-run; `sonde session show ID --json` prints a session");
  }
  SONDE_ASSIGN(HttpFields headers, HeadersOf(flags));
  if (flags.agents) SONDE_TRY(Selector::Parse(*flags.agents).Within("--agents"));
  if (flags.expires) SONDE_TRY(ParseDuration(*flags.expires).Within("--expires"));
  SONDE_ASSIGN(std::string request, RequestOf(flags));
  SONDE_ASSIGN(const Delivery delivery, Delivery::Prepare(flags));
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));

  SONDE_ASSIGN(const Json session, api.Post("/sessions", std::move(request), std::move(headers)));
  if (flags.dry_run) return ShowDryRun(session, flags.json);
  const std::string id = Printable(session["id"].Text());
  if (delivery.output && delivery.output->is_standard_output()) {
    PrintMessage(id);
  } else {
    SONDE_TRY(PrintResult(id + "\n"));
  }
  PrintChoice(session);
  if (flags.wait || session["failed"].IsTrue()) return delivery.Run(api, session, flags.wait);
  PrintRemarks(session);
  return kExitSuccess;
}

Result<int> Fetch(const SessionFlags& flags, bool wait) {
  SONDE_ASSIGN(const Delivery delivery, Delivery::Prepare(flags));
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const Json session, api.Get(NotableRunsPath(flags.id)));
  return delivery.Run(api, session, wait);
}

Result<int> RunWait(const SessionFlags& flags) { return Fetch(flags, true); }
Result<int> RunGet(const SessionFlags& flags) { return Fetch(flags, false); }

Result<int> RunList(const SessionFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  const auto limit = static_cast<size_t>(flags.limit);
  std::string filter;
  for (const auto& [name, value] : flags.filters) {
    if (value) filter += fmt::format("&{}={}", name, PercentEncode(*value));
  }
  const std::string query = flags.json ? filter : filter + "&runs=none";
  SONDE_ASSIGN(auto sessions, api.List("sessions", query, limit == 0 ? SIZE_MAX : limit + 1));
  const bool more = limit != 0 && sessions.size() > limit;
  if (more) sessions.pop_back();
  if (flags.json) {
    SONDE_TRY(PrintResult(ListJson("sessions", sessions)));
  } else if (sessions.empty()) {
    PrintMessage(!filter.empty() ? "No session matches."
                                 : "There are no sessions. `sonde session start` makes one.");
  } else {
    std::vector<TableRow> rows = {
        {"ID", "CREATED", "STATE", "AGENTS", "RECORDING", "TARGET", "STARTED BY"}};
    for (const Json& session : sessions) {
      rows.push_back({session["id"].Text(), session["created"].Text(), StateOf(session),
                      std::to_string(session["counts"]["runs"].Integer()), RecordingOf(session),
                      TargetOf(session), StarterOf(session)});
    }
    SONDE_TRY(PrintResult(FormatTable(std::move(rows))));
  }
  if (more) PrintMessage("There are older sessions; --limit 0 lists all.");
  return kExitSuccess;
}

Result<int> RunShow(const SessionFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const Json session, api.Get(SessionPath(flags.id)));
  SONDE_TRY(
      PrintResult(flags.json ? session.Serialize() + "\n" : SessionTables(session, flags.all)));
  return kExitSuccess;
}

Result<int> RunCancel(const SessionFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const Json session, api.Post(SessionPath(flags.id) + "/cancel", ""));
  PrintMessage(session["state"].Text() == "cancelled"
                   ? "Cancelled. What was recorded so far is kept."
                   : "The session had ended already.");
  return kExitSuccess;
}

void DeclareId(Command& command, SessionFlags& flags) {
  command.AddPositional("ID", &flags.id, "The session").Required();
}

void DeclareWaiting(Command& command, SessionFlags& flags) {
  command.AddOption("--timeout", "DURATION", &flags.timeout,
                    "Stop waiting after this long; the session goes on");
  AddOutputFlags(command, &flags.output);
  command.SetFooter(std::string(kExitCodes));
}

void DeclareStart(Command& command, SessionFlags& flags) {
  command.AddOption("--agents", "SELECTOR", &flags.agents,
                    "Such as region=eu, agent=NAME or '*'; required unless there is only one");
  command.AddOption("--pick", "N", &flags.pick,
                    "Only this many of those agents, at random, online ones first");
  command.AddOption("--start-at", "TIME", &flags.start_at,
                    "Such as 2030-01-31T02:00:00Z, or +5m; now by default");
  command.AddOption("--idempotency-key", "KEY", &flags.idempotency_key,
                    "Repeated with the same key, the command gives the same session");
  command.AddFlag("--dry-run", &flags.dry_run,
                  "Show what would happen on each agent, and start nothing");
  command.AddFlag("--json", &flags.json, "Print the dry run as JSON");
  command.AddOption("--expires", "DURATION", &flags.expires,
                    "Wait this long for offline agents, rather than skip them");
  command.AddInteger("--upload-nodes", &flags.upload_nodes, 1, kMaxUploadNodes,
                     "The nodes of each tree that an agent uploads");
  command.AddFlag("--wait", &flags.wait, "Wait until every run has ended");
  DeclareWaiting(command, flags);
  AddRecordingFlags(command, &flags.recording);
}

void DeclareList(Command& command, SessionFlags& flags) {
  command.AddOption("--state", "STATE", &flags.filters["state"],
                    "Only those that are pending, running, done or cancelled");
  command.AddOption("--origin", "ORIGIN", &flags.filters["origin"],
                    "Only those from a request, a schedule, a trigger or an import, or recovered");
  command.AddOption("--plan", "ID", &flags.filters["plan"],
                    "Only those of this schedule or trigger");
  command.AddOption("--agent", "AGENT", &flags.filters["agent"],
                    "Only those with a run on this agent, by name or id");
  command.AddInteger("--limit", &flags.limit, 0, INT32_MAX, "At most this many; 0 lists all");
  command.AddFlag("--json", &flags.json, "Print JSON");
}

void DeclareShow(Command& command, SessionFlags& flags) {
  DeclareId(command, flags);
  command.AddFlag("--all", &flags.all, "List every run, however many there are");
  command.AddFlag("--json", &flags.json, "Print JSON");
}

void DeclareWait(Command& command, SessionFlags& flags) {
  DeclareId(command, flags);
  DeclareWaiting(command, flags);
}

void DeclareGet(Command& command, SessionFlags& flags) {
  DeclareId(command, flags);
  AddOutputFlags(command, &flags.output).Required();
  command.SetFooter(std::string(kExitCodes));
}

}  // namespace

void AddSessionCommand(Command& sonde) {
  Command& session = sonde.AddCommand("session", "Profile a fleet through its controller");
  const auto add = [&session](const std::string& name, const std::string& description,
                              void (*declare)(Command&, SessionFlags&),
                              Result<int> (*run)(const SessionFlags&)) {
    Command& command = session.AddCommand(name, description);
    auto& flags = command.Keep<SessionFlags>();
    declare(command, flags);
    AddApiFlags(command, &flags.api);
    command.OnRun([&flags, run] { return run(flags); });
  };
  add("start", "Start a session and print its id", DeclareStart, RunStart);
  add("list", "List sessions, newest first", DeclareList, RunList);
  add("show", "Show a session and its runs", DeclareShow, RunShow);
  add("wait", "Wait until every run of a session has ended", DeclareWait, RunWait);
  add("cancel", "Stop a session, keeping what it recorded", DeclareId, RunCancel);
  add("get", "Write the merged profile of a session", DeclareGet, RunGet);
  AddRefineCommand(session);
}

}  // namespace sonde
