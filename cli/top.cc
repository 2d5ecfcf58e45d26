// sonde top: the heaviest functions of some profiles.
#include "cli/top.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/named_profile.h"
#include "cli/output.h"
#include "cli/session_result.h"
#include "profile/merge.h"
#include "profile/top.h"

namespace sonde {
namespace {

struct TopFlags {
  std::vector<std::string> files;
  std::optional<std::string> folded_unit;
  ViewText view;
  TableFlags table;
  ApiFlags api;
};

// 0 for a file or a pipe.
size_t TerminalColumns() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

Result<FetchedProfile> ReadInputs(const TopFlags& flags, const View& view) {
  if (flags.files.size() == 1)
    return ReadNamedProfile(flags.files.front(), flags.api, view, flags.folded_unit);
  ProfileMerger merger;
  bool complete = true;
  for (const std::string& name : flags.files) {
    SONDE_ASSIGN(const FetchedProfile input,
                 ReadNamedProfile(name, flags.api, view, flags.folded_unit));
    complete = complete && input.complete;
    if (const Status added = merger.Add(input.profile); !added) {
      return Fail("{}: {}", name, added.error().message);
    }
  }
  return FetchedProfile{std::move(merger).Finish(), complete};
}

Result<int> RunTop(const TopFlags& flags) {
  SONDE_ASSIGN(const View view, View::Parse(flags.view));
  SONDE_TRY(flags.table.Options());
  SONDE_ASSIGN(const FetchedProfile input, ReadInputs(flags, view));
  SONDE_TRY(PrintTop(input.profile, view, flags.table));
  return input.complete ? kExitSuccess : kExitIncomplete;
}

}  // namespace

void AddTableFlags(Command& command, TableFlags* flags) {
  command.AddFlag("--json", &flags->json, "Print JSON, with every function");
  command.AddInteger("-n,--rows", &flags->rows, 0, INT32_MAX, "Rows in the table; 0 for all");
  command.AddOption("--sort", "self|total", &flags->sort, "The order of functions (default: self)");
  command.AddOption("--function", "NAME", &flags->function,
                    "List the callers and callees of this function; a name or a regex");
  command.AddFlag("--full-names", &flags->full_names, "Do not shorten names to fit the terminal");
}

Status PrintTop(const Profile& profile, const View& view, const TableFlags& flags) {
  SONDE_ASSIGN(const TopOptions options, flags.Options());
  SONDE_ASSIGN(const Profile shown, ApplyView(profile, view.ForTables()));
  SONDE_ASSIGN(const Top top, ComputeTopOfApplied(shown, view.by, options));
  const size_t columns = flags.full_names ? 0 : TerminalColumns();
  SONDE_TRY(PrintResult(flags.json ? TopJson(top) : TopText(top, flags.rows, columns)));
  PrintQuality(profile, view, shown);
  if (view.invert) {
    PrintMessage("Warning: --invert does not change this table; --function NAME lists callers");
  }
  return {};
}

void AddTopCommand(Command& sonde) {
  Command& command = sonde.AddCommand("top", "List the heaviest functions of profiles");
  auto& flags = command.Keep<TopFlags>();
  AddInputFiles(command, &flags.files);
  AddFoldedUnitFlag(command, &flags.folded_unit);
  AddTableFlags(command, &flags.table);
  AddViewFlags(command, &flags.view);
  AddApiFlags(command, &flags.api);
  command.SetFooter(
      "Example: sonde top profile.sonde --where comm=nginx --by thread\n"
      "A FILE may be session:ID. Exits with 5 if that session is not complete.");
  command.OnRun([&flags] { return RunTop(flags); });
}

}  // namespace sonde
