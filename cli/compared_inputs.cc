#include "cli/compared_inputs.h"

#include "cli/input.h"

namespace sonde {

void AddComparedFlags(Command& command, ComparedFlags* flags) {
  command.AddPositional("BASE", &flags->names[0], "The earlier profile: a file or session:ID")
      .Required();
  command.AddPositional("NEW", &flags->names[1], "The later one").Required();
  AddFoldedUnitFlag(command, &flags->folded_unit);
  AddViewFlags(command, &flags->view);
  AddApiFlags(command, &flags->api);
}

Result<ComparedInputs> ReadCompared(const ComparedFlags& flags, const View& view) {
  if (flags.names[0] == "-" && flags.names[1] == "-") {
    return Fail(ErrorKind::kInvalid, "only one of BASE and NEW can be standard input");
  }
  SONDE_ASSIGN(FetchedProfile base,
               ReadNamedProfile(flags.names[0], flags.api, view, flags.folded_unit));
  SONDE_ASSIGN(FetchedProfile next,
               ReadNamedProfile(flags.names[1], flags.api, view, flags.folded_unit));
  return ComparedInputs{std::move(base.profile), std::move(next.profile),
                        base.complete && next.complete};
}

}  // namespace sonde
