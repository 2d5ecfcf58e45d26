#include "cli/refine.h"

#include <algorithm>
#include <thread>

#include "base/text.h"
#include "cli/progress.h"
#include "cli/query_result.h"
#include "cli/session_result.h"
#include "cli/table.h"
#include "profile/truncate.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

struct RefineFlags {
  ApiFlags api;
  std::string id;
  std::optional<std::string> upload_nodes;
  bool wait = false;
  bool json = false;
  std::optional<std::string> timeout;
  OutputFlags output;

  bool WantsOutput() const {
    return output.path || output.format ||
           output.view != ViewText{.call_site = output.view.call_site};
  }
};

// The agents that have not done all of it, or else one line for all.
std::string Describe(const Json& refinement) {
  constexpr size_t kMaxRows = 20;
  std::vector<TableRow> rows = {{"AGENT", "STATE", "WINDOWS", "REASON"}};
  int64_t refined = 0;
  int64_t total = 0;
  size_t lacking = 0;
  for (const Json& run : refinement["runs"].Items()) {
    const Json windows = run["windows"];
    refined += windows["refined"].Integer();
    total += windows["total"].Integer();
    if (run["complete"].IsTrue() || ++lacking > kMaxRows) continue;
    rows.push_back({run["agent"].Text(), run["state"].Text(),
                    fmt::format("{}/{}", windows["refined"].Integer(), windows["total"].Integer()),
                    run["reason"].Text()});
  }
  std::string text = lacking == 0 ? "" : FormatTable(std::move(rows));
  if (lacking > kMaxRows)
    text += fmt::format("And {} more; --json lists all.\n", lacking - kMaxRows);
  return text + fmt::format("Refined {} of {} window{}.", refined, total, total == 1 ? "" : "s");
}

// Outlasts a restart of the controller.
Result<Json> Await(const ApiClient& api, const std::string& id, Json refinement,
                   std::optional<Duration> timeout) {
  const BootTime start = BootNow();
  BootTime heard = start;
  Progress progress;
  while (!refinement["ended"].IsTrue()) {
    const Duration waited = BootNow() - start;
    if (timeout && waited >= *timeout) break;
    const std::vector<Json> runs = refinement["runs"].Items();
    progress.Update(
        fmt::format("Waiting for {} of {} agents ({}s)",
                    std::ranges::count_if(
                        runs, [](const Json& run) { return run["state"].Text() == "pending"; }),
                    runs.size(), waited / 1s));
    std::this_thread::sleep_for(std::clamp<Duration>(waited / 20, 100ms, 2s));
    const Result<Json> list = api.WithTimeout(30s).Get(
        fmt::format("{}/refinements?cut={}", SessionPath(id), refinement["cut"].Integer()));
    if (!list) {
      if (list.error().kind == ErrorKind::kUnavailable && BootNow() - heard < 5min) continue;
      return list.error().Within("stopped waiting for the refinement");
    }
    const std::vector<Json> found = (*list)["refinements"].Items();
    if (found.empty()) return Fail("the controller has forgotten the refinement; ask again");
    refinement = found.front();
    heard = BootNow();
  }
  return refinement;
}

Result<std::string> RequestOf(const RefineFlags& flags) {
  const std::optional<std::string>& call_site = flags.output.view.call_site;
  if (!call_site)
    return Fail(ErrorKind::kInvalid, "say what to refine, as in --call-site 'main;run'");
  SONDE_TRY(ParseCallSite(*call_site));
  std::string body = R"({"call_site":)" + JsonText(*call_site);
  if (flags.upload_nodes) {
    SONDE_ASSIGN(const int64_t nodes,
                 ParseIntegerOption("--upload-nodes", *flags.upload_nodes, 2, kMaxUploadNodes));
    body += fmt::format(R"(,"upload_nodes":{})", nodes);
  }
  return body + "}";
}

Result<int> RunRefine(const RefineFlags& flags) {
  if (!flags.wait && (flags.timeout || flags.WantsOutput())) {
    return Fail(ErrorKind::kInvalid, "--timeout, -o and the options of a view need --wait");
  }
  SONDE_ASSIGN(std::string request, RequestOf(flags));
  std::optional<Duration> timeout;
  if (flags.timeout) {
    SONDE_ASSIGN(timeout, ParseDuration(*flags.timeout).Within("--timeout"));
  }
  std::optional<Output> output;
  if (flags.WantsOutput()) {
    SONDE_ASSIGN(output, Output::Prepare(flags.output));
    if (flags.json && output->is_standard_output()) {
      return Fail(ErrorKind::kInvalid, "--json and -o - cannot share standard output");
    }
  }
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(Json refinement, api.Post(SessionPath(flags.id) + "/refine", std::move(request)));
  if (flags.wait) {
    SONDE_ASSIGN(refinement, Await(api, flags.id, refinement, timeout));
  }
  if (flags.json) SONDE_TRY(PrintResult(refinement.Serialize() + "\n"));
  PrintMessage(Describe(refinement));
  if (!refinement["ended"].IsTrue()) {
    PrintMessage("The request stands. Repeat this command to see its progress, or to --wait.");
  }
  bool complete = refinement["complete"].IsTrue();
  if (output) {
    SONDE_ASSIGN(const bool whole,
                 DownloadProfile(api, SessionPath(flags.id) + "/profile?format=sonde", *output,
                                 "Session " + flags.id));
    complete = complete && whole;
  }
  return complete || !flags.wait ? kExitSuccess : kExitIncomplete;
}

}  // namespace

void AddRefineCommand(Command& session) {
  Command& command = session.AddCommand(
      "refine", "Have agents send more detail of one call site, from their spools");
  auto& flags = command.Keep<RefineFlags>();
  command.AddPositional("ID", &flags.id, "The session").Required();
  command.AddOption("--upload-nodes", "N", &flags.upload_nodes,
                    "The nodes of each tree that an agent uploads (default: 8192, or the "
                    "session's if that is more)");
  command.AddFlag("--wait", &flags.wait, "Wait until every agent has answered");
  command.AddOption("--timeout", "DURATION", &flags.timeout,
                    "Stop waiting after this long; the request stands");
  command.AddFlag("--json", &flags.json, "Print the progress of each agent as JSON");
  AddOutputFlags(command, &flags.output);
  AddApiFlags(command, &flags.api);
  command.SetFooter(
      "Example: sonde session refine ID --call-site 'main;serve' --wait -o serve.folded\n"
      "With --wait, exits with 5 if some windows were not refined; the result is still written.");
  command.OnRun([&flags] { return RunRefine(flags); });
}

}  // namespace sonde
