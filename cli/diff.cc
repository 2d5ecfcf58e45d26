// sonde diff: what changed between two profiles.
#include "profile/diff.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/compared_inputs.h"
#include "cli/session_result.h"

namespace sonde {
namespace {

struct DiffFlags : ComparedFlags {
  bool absolute = false;
  bool json = false;
  int64_t rows = 15;
  std::optional<std::string> path;
};

Result<int> RunDiff(const DiffFlags& flags) {
  if (flags.json && flags.path) return Fail(ErrorKind::kInvalid, "pass --json or -o, not both");
  SONDE_ASSIGN(const View view, View::Parse(flags.view));
  SONDE_ASSIGN(const ComparedInputs inputs, ReadCompared(flags, view));
  SONDE_ASSIGN(const Comparison comparison, Compare(inputs.base, inputs.next, view.ForTables()));
  const DiffMode mode = flags.absolute ? DiffMode::kAbsolute : DiffMode::kNormalized;
  if (flags.json || flags.path) {
    SONDE_ASSIGN(const Profile tree, DiffTree(inputs.base, inputs.next, comparison, view, mode));
    SONDE_ASSIGN(const std::string text,
                 flags.json ? Result<std::string>(DiffJson(comparison, mode, tree, view.by.size()))
                            : DiffFolded(tree));
    SONDE_TRY(flags.path && flags.path != "-" ? WriteFileAtomically(*flags.path, text)
                                              : PrintResult(text));
  } else {
    SONDE_TRY(PrintResult(DiffText(comparison, mode, flags.rows)));
  }
  for (const std::string& note : comparison.notes) PrintMessage(Printable(note));
  return inputs.complete ? kExitSuccess : kExitIncomplete;
}

}  // namespace

void AddDiffCommand(Command& sonde) {
  Command& command = sonde.AddCommand("diff", "Show what changed between two profiles");
  auto& flags = command.Keep<DiffFlags>();
  command.AddFlag("--absolute", &flags.absolute, "Compare weights, not shares of the total");
  command.AddFlag("--json", &flags.json, "Print JSON, with every function and the joint tree");
  command.AddInteger("-n,--rows", &flags.rows, 0, INT32_MAX, "Rows in each table; 0 for all");
  command.AddOption("-o,--output", "FILE", &flags.path,
                    "Write folded stacks with two weights each; - is standard output");
  AddComparedFlags(command, &flags);
  command.SetFooter("Example: sonde diff before.sonde after.sonde");
  command.OnRun([&flags] { return RunDiff(flags); });
}

}  // namespace sonde
