// sonde spool: carries an agent's results to a controller by file.
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/spool_export.h"
#include "cli/spool_import.h"

namespace sonde {
namespace {

struct SpoolFlags {
  ApiFlags api;
  std::string data;
  std::string file;
  bool all = false;
  bool json = false;
};

Result<int> RunStatus(const SpoolFlags& flags) {
  SONDE_ASSIGN(Spool spool, InspectSpool(flags.data));
  SONDE_ASSIGN(const Spool::Usage usage, spool.Measure());
  SONDE_ASSIGN(const std::vector<link::RunReport> runs, spool.UndeliveredReports(false));
  std::string notices;
  for (const std::string& notice : spool.Notices()) {
    notices +=
        flags.json ? (notices.empty() ? "" : ",") + JsonText(notice) : Printable(notice) + "\n";
  }
  SONDE_TRY(PrintResult(
      flags.json
          ? fmt::format(R"({{"bytes":{},"windows":{},"pending_windows":{},"pending_bytes":{},)"
                        R"("pending_runs":{},"notices":[{}]}})"
                        "\n",
                        usage.bytes, usage.windows, usage.pending_windows, usage.pending_bytes,
                        runs.size(), notices)
          : fmt::format("Windows kept:     {} ({} bytes on disk)\nWindows pending:  {} ({} bytes "
                        "to upload)\n"
                        "Runs pending:     {}\n{}",
                        usage.windows, usage.bytes, usage.pending_windows, usage.pending_bytes,
                        runs.size(), notices)));
  return kExitSuccess;
}

Result<int> RunExport(const SpoolFlags& flags) {
  SONDE_ASSIGN(const ExportCounts counts, ExportSpool(flags.data, flags.file, flags.all));
  PrintMessage(fmt::format("exported runs: {}, windows: {}", counts.runs, counts.windows));
  if (counts.unended_runs != 0) {
    PrintMessage(fmt::format("runs that have not ended: {}; a later export completes them",
                             counts.unended_runs));
  }
  if (counts.windows == 0 && !flags.all)
    PrintMessage("no window is pending; --all adds the acknowledged ones");
  return kExitSuccess;
}

Result<int> RunImport(const SpoolFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const ImportOutcome outcome,
               ImportBundle(api, flags.file).Within("cannot import " + Quote(flags.file)));
  for (const std::string& session : outcome.sessions) {
    if (!outcome.refusals.contains(session)) SONDE_TRY(PrintResult(Printable(session) + "\n"));
  }
  for (const auto& [session, refusal] : outcome.refusals) {
    PrintMessage(Printable(fmt::format("session {}: refused: {}", session, refusal)));
  }
  PrintMessage(fmt::format("windows of agent {}: {} new, {} already there, {} rejected",
                           Quote(outcome.agent), outcome.added, outcome.known, outcome.rejected));
  return outcome.refusals.empty() ? kExitSuccess : kExitFailure;
}

}  // namespace

void AddSpoolCommand(Command& sonde) {
  Command& spool = sonde.AddCommand("spool", "Carry an agent's results to a controller by file");
  auto& flags = spool.Keep<SpoolFlags>();

  Command& status =
      spool.AddCommand("status", "Show what an agent's spool holds, and what it lost");
  status.AddOption("--data", "DIR", &flags.data, "The agent's data folder").Required();
  status.AddFlag("--json", &flags.json, "Print JSON");
  status.OnRun([&flags] { return RunStatus(flags); });

  Command& out = spool.AddCommand("export", "Write what an agent has not uploaded to a bundle");
  out.AddOption("--data", "DIR", &flags.data, "The agent's data folder").Required();
  out.AddOption("-o,--output", "FILE", &flags.file, "The bundle, or - for standard output")
      .Required();
  out.AddFlag("--all", &flags.all, "Also the windows that a controller has acknowledged");
  out.SetFooter("The agent may be running. It keeps the windows, and its secret is not exported.");
  out.OnRun([&flags] { return RunExport(flags); });

  Command& in =
      spool.AddCommand("import", "Send a bundle to the controller, and print its sessions");
  in.AddPositional("FILE", &flags.file, "A bundle from `sonde spool export`").Required();
  AddApiFlags(in, &flags.api);
  in.SetFooter("No window counts twice, even if it is imported again or the agent later connects.");
  in.OnRun([&flags] { return RunImport(flags); });
}

}  // namespace sonde
