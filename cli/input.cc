#include "cli/input.h"

#include <unistd.h>

#include "base/file.h"
#include "cli/progress.h"
#include "profile/formats/format.h"
#include "profile/merge.h"

namespace sonde {

void AddInputFiles(Command& command, std::vector<std::string>* paths) {
  command.AddPositionals("FILE", paths, "Profiles to read and merge; - is standard input")
      .Required();
}

Result<Profile> ReadProfiles(const std::vector<std::string>& paths) {
  Progress progress;
  ProfileMerger merger;
  for (size_t i = 0; i < paths.size(); ++i) {
    const bool piped = paths[i] == "-";
    const std::string name = piped ? "standard input" : paths[i];
    progress.Update(fmt::format("Reading {} ({} of {})", name, i + 1, paths.size()));
    SONDE_ASSIGN(const std::string bytes,
                 piped ? ReadAll(STDIN_FILENO).Within("cannot read " + name) : ReadFile(paths[i]));
    Result<Profile> profile = ParseProfile(bytes);
    if (!profile) return Fail("cannot read {}: {}", name, profile.error().message);
    if (paths.size() == 1) return profile;
    if (const Status added = merger.Add(*profile); !added) {
      return Fail("{}: {}", name, added.error().message);
    }
  }
  return std::move(merger).Finish();
}

}  // namespace sonde
