// sonde top: the heaviest functions of some profiles.
#include "cli/top.h"

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "profile/top.h"

namespace sonde {
namespace {

struct TopFlags {
  std::vector<std::string> files;
  ViewText view;
  bool json = false;
  int64_t rows = 30;
};

Result<int> RunTop(const TopFlags& flags) {
  SONDE_ASSIGN(const View view, View::Parse(flags.view));
  SONDE_ASSIGN(const Profile profile, ReadProfiles(flags.files));
  SONDE_TRY(PrintTop(profile, view, flags.json, flags.rows));
  return kExitSuccess;
}

}  // namespace

Status PrintTop(const Profile& profile, View view, bool json, int64_t rows) {
  view.max_nodes = 0;  // The table shows weights from before a cut.
  SONDE_ASSIGN(const Profile shown, ApplyView(profile, view));
  SONDE_ASSIGN(const Top top, ComputeTopOfApplied(shown, view.by));
  SONDE_TRY(PrintResult(json ? TopJson(top) : TopText(top, rows)));
  PrintQuality(profile, view, shown);
  return {};
}

void AddTopCommand(Command& sonde) {
  Command& command = sonde.AddCommand("top", "List the heaviest functions of profiles");
  auto& flags = command.Keep<TopFlags>();
  AddInputFiles(command, &flags.files);
  command.AddFlag("--json", &flags.json, "Print JSON, with every function");
  command.AddInteger("-n,--rows", &flags.rows, 0, INT32_MAX, "Rows in the table; 0 for all");
  AddViewFlags(command, &flags.view);
  command.SetFooter("Example: sonde top profile.sonde --where comm=nginx --by thread");
  command.OnRun([&flags] { return RunTop(flags); });
}

}  // namespace sonde
