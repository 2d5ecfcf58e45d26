#include "cli/input.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "base/unique_fd.h"
#include "cli/progress.h"
#include "profile/formats/format.h"
#include "profile/merge.h"

namespace sonde {
namespace {

Result<Profile> ReadDescriptor(int fd, const ReadOptions& options) {
  if (isatty(fd) != 0) return Fail("it is a terminal; pipe a profile in, or name a file");
  ByteSource source = ByteSource::OfDescriptor(fd);
  return ReadProfile(source, options);
}

Result<Profile> ReadPath(const std::string& path, const ReadOptions& options) {
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!fd) return FailWithErrno("opening failed");
  return ReadDescriptor(fd.get(), options);
}

}  // namespace

void AddInputFiles(Command& command, std::vector<std::string>* paths) {
  command.AddPositionals("FILE", paths, "Profiles to read and merge; - is standard input")
      .Required();
}

void AddFoldedUnitFlag(Command& command, std::optional<std::string>* unit) {
  command.AddOption("--folded-unit", "UNIT", unit,
                    "What folded text counts: samples, nanoseconds or bytes");
}

Result<Profile> ReadProfiles(const std::vector<std::string>& paths,
                             const std::optional<std::string>& folded_unit) {
  ReadOptions options;
  if (folded_unit) {
    SONDE_ASSIGN(options.folded_unit, FoldedUnitByName(*folded_unit));
  }
  if (std::ranges::count(paths, "-") > 1) return Fail("standard input can be read only once");
  Progress progress;
  ProfileMerger merger;
  for (size_t i = 0; i < paths.size(); ++i) {
    const bool piped = paths[i] == "-";
    const std::string name = piped ? "standard input" : Printable(paths[i]);
    progress.Update(fmt::format("Reading {} ({} of {})", name, i + 1, paths.size()));
    Result<Profile> profile =
        piped ? ReadDescriptor(STDIN_FILENO, options) : ReadPath(paths[i], options);
    if (!profile) return Fail("cannot read {}: {}", name, profile.error().message);
    if (paths.size() == 1) return profile;
    if (const Status added = merger.Add(*profile); !added) {
      return Fail("{}: {}", name, added.error().message);
    }
  }
  return std::move(merger).Finish();
}

}  // namespace sonde
