// sonde token and sonde agents revoke: manage the credentials of a controller.
#include "net/token.h"

#include <map>

#include "base/text.h"
#include "cli/api_client.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/table.h"

namespace sonde {
namespace {

struct CreateFlags {
  ApiFlags api;
  std::string role;
  std::string name;
  std::optional<std::string> expires;
  std::optional<std::string> max_uses;
  std::vector<std::string> labels;
  bool json = false;
};

struct ListFlags {
  ApiFlags api;
  bool json = false;
};

struct RevokeFlags {
  ApiFlags api;
  std::string id;
  bool agents = false;
};

Result<std::string> LabelsJson(const std::vector<std::string>& labels) {
  std::map<std::string, std::string> by_key;
  for (const std::string& label : labels) {
    const size_t equals = label.find('=');
    if (equals == std::string::npos) {
      return Fail(ErrorKind::kInvalid, "--label takes KEY=VALUE, not {}", Quote(label));
    }
    if (!by_key.emplace(label.substr(0, equals), label.substr(equals + 1)).second) {
      return Fail(ErrorKind::kInvalid, "--label gives {} twice", Quote(label.substr(0, equals)));
    }
  }
  std::string members;
  for (const auto& [key, value] : by_key) {
    members += fmt::format("{}{}:{}", members.empty() ? "" : ",", JsonText(key), JsonText(value));
  }
  return "{" + members + "}";
}

Result<int> RunCreate(const CreateFlags& flags) {
  std::string body =
      fmt::format(R"({{"role":{},"name":{})", JsonText(flags.role), JsonText(flags.name));
  if (flags.expires) body += R"(,"expires":)" + JsonText(*flags.expires);
  if (flags.max_uses) {
    SONDE_ASSIGN(const int64_t uses,
                 ParseIntegerOption("--max-uses", *flags.max_uses, 1, INT32_MAX));
    body += fmt::format(R"(,"max_uses":{})", uses);
  }
  if (!flags.labels.empty()) {
    SONDE_ASSIGN(const std::string labels, LabelsJson(flags.labels));
    body += R"(,"labels":)" + labels;
  }
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const Json token, api.Post("/tokens", body + "}"));
  SONDE_TRY(
      PrintResult((flags.json ? token.Serialize() : Printable(token["token"].Text())) + "\n"));
  return kExitSuccess;
}

TableRow RowOf(const Json& token) {
  const auto or_never = [](const Json& time) { return time.IsNull() ? "never" : time.Text(); };
  std::string uses = token["role"].Text() == "agent" ? token["uses"].Serialize() : "";
  if (!token["max_uses"].IsNull()) uses += " of " + token["max_uses"].Serialize();
  std::string labels;
  for (const std::string& key : token["labels"].Keys()) {
    labels.append(labels.empty() ? "" : ",").append(key + "=" + token["labels"][key].Text());
  }
  return {token["id"].Text(),
          token["role"].Text(),
          token["name"].Text(),
          token["state"].Text(),
          or_never(token["expires"]),
          or_never(token["last_used"]),
          uses,
          labels};
}

Result<int> RunList(const ListFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const auto tokens, api.List("tokens"));
  std::vector<TableRow> rows = {
      {"ID", "ROLE", "NAME", "STATE", "EXPIRES", "LAST USED", "JOINED", "LABELS"}};
  for (const Json& token : tokens) rows.push_back(RowOf(token));
  SONDE_TRY(PrintResult(flags.json ? ListJson("tokens", tokens) : FormatTable(std::move(rows))));
  return kExitSuccess;
}

Result<int> RunRevoke(const RevokeFlags& flags) {
  if (ParseToken(flags.id)) {
    return Fail(ErrorKind::kInvalid,
                "give the token's id, not the token; `sonde token list` has it");
  }
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const Json token, api.Post("/tokens/" + PercentEncode(flags.id) + "/revoke",
                                          fmt::format(R"({{"agents":{}}})", flags.agents)));
  std::string message = fmt::format("Revoked token {}.", Printable(flags.id));
  if (flags.agents) {
    message += fmt::format(" Agents revoked with it: {}.", token["agents_revoked"].Integer());
  } else if (token["uses"].Integer() > 0) {
    message += " The agents that joined with it stay; --agents revokes them too.";
  } else if (token["role"].Text() == "admin") {
    message += " If no admin token is left, `sonde-controller token create --data DIR` makes one.";
  }
  PrintMessage(message);
  return kExitSuccess;
}

Result<int> RunRevokeAgent(const RevokeFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const Json agent, api.Post("/agents/" + PercentEncode(flags.id) + "/revoke", "{}"));
  PrintMessage(fmt::format("Revoked agent {} ({}).", Printable(agent["name"].Text()),
                           Printable(agent["id"].Text())));
  return kExitSuccess;
}

void AddCreate(Command& token) {
  Command& create = token.AddCommand("create", "Print a new token, which cannot be shown again");
  auto& flags = create.Keep<CreateFlags>();
  create.AddOption("--role", "ROLE", &flags.role, "agent, viewer, operator or admin").Required();
  create.AddOption("--name", "TEXT", &flags.name, "Whom or what it is for");
  create.AddOption("--expires", "DURATION", &flags.expires, "How long it works, such as 30d");
  create.AddFlag("--json", &flags.json, "Print JSON, which also has its id");
  create.SetGroup("With --role agent");
  create.AddOption("--max-uses", "N", &flags.max_uses, "How many agents can join with it");
  create.AddOption("--label", "KEY=VALUE", &flags.labels, "A label that its agents cannot change");
  AddApiFlags(create, &flags.api);
  create.SetFooter(
      "Agents join with an agent token. Viewers read, operators also run sessions, and\n"
      "admins also manage credentials.");
  create.OnRun([&flags] { return RunCreate(flags); });
}

void AddList(Command& token) {
  Command& list = token.AddCommand("list", "List the tokens, without their secrets");
  auto& flags = list.Keep<ListFlags>();
  list.AddFlag("--json", &flags.json, "Print JSON");
  AddApiFlags(list, &flags.api);
  list.OnRun([&flags] { return RunList(flags); });
}

void AddRevoke(Command& token) {
  Command& revoke = token.AddCommand("revoke", "End a token, and the connections that use it");
  auto& flags = revoke.Keep<RevokeFlags>();
  revoke.AddPositional("ID", &flags.id, "As in `sonde token list`").Required();
  revoke.AddFlag("--agents", &flags.agents, "Also revoke the agents that joined with it");
  AddApiFlags(revoke, &flags.api);
  revoke.OnRun([&flags] { return RunRevoke(flags); });
}

}  // namespace

void AddTokenCommand(Command& sonde) {
  Command& token = sonde.AddCommand("token", "Manage the credentials of a controller");
  AddCreate(token);
  AddList(token);
  AddRevoke(token);
}

void AddRevokeAgentCommand(Command& agents) {
  Command& revoke = agents.AddCommand("revoke", "Disconnect an agent, and refuse it from now on");
  auto& flags = revoke.Keep<RevokeFlags>();
  revoke.AddPositional("AGENT", &flags.id, "Its id or its name").Required();
  AddApiFlags(revoke, &flags.api);
  revoke.OnRun([&flags] { return RunRevokeAgent(flags); });
}

}  // namespace sonde
