// sonde audit: who profiled what, and who changed credentials.
#include "cli/api_client.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/table.h"

namespace sonde {
namespace {

struct AuditFlags {
  ApiFlags api;
  std::optional<std::string> action;
  std::optional<std::string> token;
  std::optional<std::string> object;
  std::optional<std::string> since;
  std::optional<std::string> until;
  int64_t limit = 50;
  bool json = false;
};

std::string FilterOf(const AuditFlags& flags) {
  std::string filter;
  const auto add = [&](std::string_view name, const std::optional<std::string>& value) {
    if (value) filter += fmt::format("&{}={}", name, PercentEncode(*value));
  };
  add("action", flags.action);
  add("token", flags.token);
  add("object", flags.object);
  add("since", flags.since);
  add("until", flags.until);
  return filter;
}

TableRow RowOf(const Json& entry) {
  std::string who = entry["token_id"].Text();
  if (const std::string name = entry["token_name"].Text(); !name.empty()) who += " (" + name + ")";
  return {
      entry["time"].Text(),    who,
      entry["address"].Text(), entry["action"].Text(),
      entry["object"].Text(),  entry["status"].IsNull() ? "unknown" : entry["status"].Serialize(),
      entry["summary"].Text()};
}

Result<int> RunAudit(const AuditFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(auto entries, api.List("audit", FilterOf(flags), flags.limit + 1));
  const bool more = std::ssize(entries) > flags.limit;
  if (more) entries.pop_back();
  if (flags.json) {
    SONDE_TRY(PrintResult(ListJson("audit", entries)));
  } else if (entries.empty()) {
    PrintMessage("No entry matches.");
  } else {
    std::vector<TableRow> rows = {
        {"TIME", "TOKEN", "FROM", "ACTION", "OBJECT", "STATUS", "REQUEST"}};
    for (const Json& entry : entries) rows.push_back(RowOf(entry));
    SONDE_TRY(PrintResult(FormatTable(std::move(rows))));
  }
  if (more) PrintMessage("There are older entries; raise --limit to see them.");
  return kExitSuccess;
}

}  // namespace

void AddAuditCommand(Command& sonde) {
  Command& command =
      sonde.AddCommand("audit", "List who profiled what, and who changed credentials");
  auto& flags = command.Keep<AuditFlags>();
  command.AddOption("--action", "NAME", &flags.action, "Such as session.start, or just session");
  command.AddOption("--by", "ID|NAME", &flags.token, "Only what this token did");
  command.AddOption("--object", "ID", &flags.object, "Only about this session, agent or token");
  command.AddOption("--since", "TIME", &flags.since, "An RFC 3339 time, or one like -1h");
  command.AddOption("--until", "TIME", &flags.until, "Likewise");
  command.AddInteger("--limit", &flags.limit, 1, INT32_MAX, "How many, newest first");
  command.AddFlag("--json", &flags.json, "Print JSON");
  AddApiFlags(command, &flags.api);
  command.OnRun([&flags] { return RunAudit(flags); });
}

}  // namespace sonde
