// sonde convert: merges profiles and writes them in another format.
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"

namespace sonde {
namespace {

struct ConvertFlags {
  std::vector<std::string> files;
  std::optional<std::string> folded_unit;
  OutputFlags output;
};

Result<int> RunConvert(const ConvertFlags& flags) {
  SONDE_ASSIGN(const Output output, Output::Prepare(flags.output));
  SONDE_ASSIGN(const Profile profile, ReadProfiles(flags.files, flags.folded_unit));
  SONDE_TRY(output.Write(profile, TitleOfFiles(flags.files)));
  return kExitSuccess;
}

}  // namespace

void AddConvertCommand(Command& sonde) {
  Command& command = sonde.AddCommand("convert", "Merge, filter and convert profiles");
  auto& flags = command.Keep<ConvertFlags>();
  AddInputFiles(command, &flags.files);
  AddFoldedUnitFlag(command, &flags.folded_unit);
  AddOutputFlags(command, &flags.output).Required();
  command.SetFooter("Example: sonde convert a.sonde b.sonde --where tenant=acme -o acme.pb.gz");
  command.OnRun([&flags] { return RunConvert(flags); });
}

}  // namespace sonde
