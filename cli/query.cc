// sonde query: one profile from many sessions.
#include "cli/commands.h"
#include "cli/query_result.h"
#include "cli/session_result.h"
#include "cli/top.h"
#include "net/url.h"

namespace sonde {
namespace {

struct QueryFlags {
  ApiFlags api;
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::optional<std::string> kind;
  std::optional<std::string> event;
  std::optional<std::string> plan;
  TableFlags table;
  OutputFlags output;
};

std::string PathOf(const QueryFlags& flags) {
  std::string path = "/profile?format=sonde";
  const auto add = [&path](std::string_view name, const std::optional<std::string>& text) {
    if (text) path += fmt::format("&{}={}", name, PercentEncode(*text));
  };
  add("from", flags.from);
  add("to", flags.to);
  add("kind", flags.kind);
  add("event", flags.event);
  add("plan", flags.plan);
  return path;
}

Result<bool> WriteFile(const QueryFlags& flags) {
  if (flags.table.json) return Fail(ErrorKind::kInvalid, "give --json or -o, not both");
  if (flags.table.function || flags.table.sort) {
    return Fail(ErrorKind::kInvalid, "--function and --sort are for the table; leave out -o");
  }
  SONDE_ASSIGN(const Output output, Output::Prepare(flags.output));
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  return DownloadProfile(api, PathOf(flags), output, "Merged sessions");
}

Result<bool> PrintTable(const QueryFlags& flags) {
  SONDE_ASSIGN(const View view, View::Parse(flags.output.view));
  SONDE_TRY(flags.table.Options());
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const FetchedProfile fetched, FetchProfile(api, PathOf(flags), view));
  SONDE_TRY(PrintTop(fetched.profile, view, flags.table));
  return fetched.complete;
}

Result<int> RunQuery(const QueryFlags& flags) {
  SONDE_ASSIGN(const bool complete,
               flags.output.path || flags.output.format ? WriteFile(flags) : PrintTable(flags));
  return complete ? kExitSuccess : kExitIncomplete;
}

}  // namespace

void AddQueryCommand(Command& sonde) {
  Command& command =
      sonde.AddCommand("query", "Merge what all sessions recorded in a range of time");
  auto& flags = command.Keep<QueryFlags>();
  command.AddOption("--from", "TIME", &flags.from, "Such as -1h, or 2031-05-01T12:00:00Z")
      .Required();
  command.AddOption("--to", "TIME", &flags.to, "The end of the range (default: now)");
  command.AddOption("--kind", "KIND", &flags.kind, "The sessions' kind (default: cpu)");
  command.AddOption("--event", "SPEC", &flags.event, "The sessions' event, with --kind event");
  command.AddOption("--plan", "ID", &flags.plan, "Only the runs of this schedule or trigger");
  AddTableFlags(command, &flags.table);
  AddOutputFlags(command, &flags.output);
  AddApiFlags(command, &flags.api);
  command.SetFooter(
      "Without -o it lists the heaviest functions. Example: sonde query --from -1h --by agent\n"
      "Exits with 5 if a session in the range lacks something; what arrived is still written.");
  command.OnRun([&flags] { return RunQuery(flags); });
}

}  // namespace sonde
