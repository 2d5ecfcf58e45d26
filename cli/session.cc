// sonde session: profiles a fleet through its controller.
#include "base/text.h"
#include "cli/commands.h"
#include "cli/recording_flags.h"
#include "cli/session_result.h"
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
  bool wait = false;
  std::optional<std::string> timeout;
  OutputFlags output;

  bool WantsOutput() const {
    const ViewText& view = output.view;
    return output.path || output.format || view.where || view.by || view.call_site ||
           view.max_nodes || view.value;
  }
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
  const RecordingFlags& recording = flags.recording;
  SONDE_ASSIGN(const RecordingOptions options, recording.Parse());
  std::string body = fmt::format(R"({{"kind":{},"hz":{},"upload_nodes":{})", JsonText(options.kind),
                                 options.hz, flags.upload_nodes);
  const auto add = [&body](std::string_view field, const std::optional<std::string>& text) {
    if (text) body += fmt::format(R"(,"{}":{})", field, JsonText(*text));
  };
  add("agents", flags.agents);
  add("event", recording.event);
  add("duration", recording.duration);
  add("sampler", recording.sampler);
  add("stacks", recording.stacks);
  add("expires", flags.expires);
  if (recording.pid) body += fmt::format(R"(,"target":{{"pid":{}}})", options.target.pid);
  if (recording.name || recording.cgroup) {
    body += fmt::format(R"(,"target":{{"{}":{}}})", recording.name ? "name" : "cgroup",
                        JsonText(options.target.text));
  }
  return body + "}";
}

Result<int> RunStart(const SessionFlags& flags) {
  if (!flags.wait && (flags.timeout || flags.WantsOutput())) {
    return Fail(ErrorKind::kInvalid, "--timeout, -o and the options of a view need --wait");
  }
  if (flags.agents) SONDE_TRY(Selector::Parse(*flags.agents).Within("--agents"));
  if (flags.expires) SONDE_TRY(ParseDuration(*flags.expires).Within("--expires"));
  SONDE_ASSIGN(std::string request, RequestOf(flags));
  SONDE_ASSIGN(const Delivery delivery, Delivery::Prepare(flags));
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));

  SONDE_ASSIGN(const Json session, api.Post("/sessions", std::move(request)));
  const std::string id = Printable(session["id"].Text());
  if (delivery.output && delivery.output->is_standard_output()) {
    PrintMessage(id);
  } else {
    SONDE_TRY(PrintResult(id + "\n"));
  }
  if (flags.wait || session["failed"].IsTrue()) return delivery.Run(api, session, flags.wait);
  PrintRemarks(session);
  return kExitSuccess;
}

Result<int> Fetch(const SessionFlags& flags, bool wait) {
  SONDE_ASSIGN(const Delivery delivery, Delivery::Prepare(flags));
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const Json session, api.Get(SessionPath(flags.id)));
  return delivery.Run(api, session, wait);
}

Result<int> RunWait(const SessionFlags& flags) { return Fetch(flags, true); }
Result<int> RunGet(const SessionFlags& flags) { return Fetch(flags, false); }

std::string StateOf(const Json& session) {
  std::string state = session["state"].Text();
  if (session["failed"].IsTrue()) return state + ", no result";
  if (session["ended"].IsTrue() && !session["complete"].IsTrue()) return state + ", incomplete";
  return state;
}

std::string TargetOf(const Json& session) {
  const Json target = session["target"];
  const std::vector<std::string> keys = target.Keys();
  if (keys.empty() || keys[0] == "all") return "all";
  return keys[0] + " " + target[keys[0]].Serialize();
}

std::string RecordingOf(const Json& session) {
  return fmt::format("{} at {} Hz for {}", session["kind"].Text(), session["hz"].Integer(),
                     session["duration"].Text());
}

Result<int> RunList(const SessionFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  const auto limit = static_cast<size_t>(flags.limit);
  SONDE_ASSIGN(auto sessions, api.List("sessions", "", limit == 0 ? SIZE_MAX : limit + 1));
  const bool more = limit != 0 && sessions.size() > limit;
  if (more) sessions.pop_back();
  if (flags.json) {
    SONDE_TRY(PrintResult(ListJson("sessions", sessions)));
  } else if (sessions.empty()) {
    PrintMessage("There are no sessions. `sonde session start` makes one.");
  } else {
    std::vector<TableRow> rows = {{"ID", "CREATED", "STATE", "AGENTS", "RECORDING", "TARGET"}};
    for (const Json& session : sessions) {
      rows.push_back({session["id"].Text(), session["created"].Text(), StateOf(session),
                      std::to_string(session["runs"].Items().size()), RecordingOf(session),
                      TargetOf(session)});
    }
    SONDE_TRY(PrintResult(FormatTable(std::move(rows))));
  }
  if (more) PrintMessage("There are older sessions; --limit 0 lists all.");
  return kExitSuccess;
}

Result<int> RunShow(const SessionFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const Json session, api.Get(SessionPath(flags.id)));
  std::vector<TableRow> rows = {
      {"Session", session["id"].Text()},    {"State", StateOf(session)},
      {"Reason", session["reason"].Text()}, {"Created", session["created"].Text()},
      {"Agents", session["agents"].Text()}, {"Target", TargetOf(session)},
      {"Recording", RecordingOf(session)},  {"Expires", session["expires"].Text()}};
  std::erase_if(rows, [](const TableRow& row) { return row[1].empty(); });
  SONDE_TRY(PrintResult(flags.json ? session.Serialize() + "\n"
                                   : FormatTable(std::move(rows)) + "\n" + RunsTable(session)));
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
  command.AddOption("--expires", "DURATION", &flags.expires,
                    "Wait this long for offline agents, rather than skip them");
  command.AddInteger("--upload-nodes", &flags.upload_nodes, 1, kMaxUploadNodes,
                     "The nodes of each tree that an agent uploads");
  command.AddFlag("--wait", &flags.wait, "Wait until every run has ended");
  DeclareWaiting(command, flags);
  AddRecordingFlags(command, &flags.recording);
}

void DeclareList(Command& command, SessionFlags& flags) {
  command.AddInteger("--limit", &flags.limit, 0, INT32_MAX, "At most this many; 0 lists all");
  command.AddFlag("--json", &flags.json, "Print JSON");
}

void DeclareShow(Command& command, SessionFlags& flags) {
  DeclareId(command, flags);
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
}

}  // namespace sonde
