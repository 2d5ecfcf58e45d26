#include "cli/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "base/unique_fd.h"
#include "cli/progress.h"
#include "profile/formats/format.h"
#include "profile/formats/gzip.h"
#include "profile/merge.h"

namespace sonde {
namespace {

Result<Profile> ReadDescriptor(int fd, const ReadOptions& options) {
  if (isatty(fd) != 0) return Fail("it is a terminal; pipe a profile in, or name a file");
  ByteSource source = ByteSource::OfDescriptor(fd);
  return ReadProfile(source, options);
}

// Inflating is many times quicker than parsing, so a file that could pass the limit is measured
// first. Any other fault in it is left for the reader to name.
Status RefuseOversized(int fd, uint64_t limit) {
  constexpr uint64_t kMostInflation = 1032;  // Of deflate.
  struct stat file {};
  if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode)) return {};
  const auto size = static_cast<uint64_t>(file.st_size);
  if (size <= limit / kMostInflation) return {};
  ByteSource raw = ByteSource::OfDescriptor(fd);
  SONDE_ASSIGN(const std::string_view head, raw.Peek(2));
  if (IsGzipped(head)) {
    ByteSource content = Gunzipped(raw);
    ByteSource limited = Limited(content, limit);
    Result<std::string_view> ready = limited.Peek();
    for (; ready && !ready->empty(); ready = limited.Peek()) limited.Skip(ready->size());
    if (!ready && ready.error().kind == ErrorKind::kLimit) return ready.error();
  } else if (size > limit) {
    return TooManyBytes(limit);
  }
  if (lseek(fd, 0, SEEK_SET) != 0) return FailWithErrno("rewinding failed");
  return {};
}

Result<Profile> ReadPath(const std::string& path, const ReadOptions& options) {
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!fd) return FailWithErrno("opening failed");
  SONDE_TRY(RefuseOversized(fd.get(), options.max_bytes));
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
