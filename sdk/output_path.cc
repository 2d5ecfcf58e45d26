#include "sdk/output_path.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "profile/formats/format.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

// The kernel gives a start in ticks of 10 ms, and an earlier run may have written within that tick.
// This process cannot have written so soon unless it ended, as a window lasts at least 100 ms.
constexpr Duration kStartUncertainty = 20ms;

std::optional<WallTime> StartOfThisProcess() {
  constexpr size_t kStartField = 19;  // Counted from the one after the name.
  const Result<std::string> stat = ReadFile("/proc/self/stat");
  if (!stat) return std::nullopt;
  const auto fields = Split(Trim(std::string_view(*stat).substr(stat->rfind(')') + 1)), ' ');
  if (fields.size() <= kStartField) return std::nullopt;
  const auto ticks = ParseInteger<int64_t>(fields[kStartField]);
  if (!ticks) return std::nullopt;
  return WallNow() - (BootNow() - BootTime(Duration(1s) / sysconf(_SC_CLK_TCK) * *ticks));
}

bool IsWrittenSince(const std::string& path, WallTime time) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  return WallTime(status.st_mtim.tv_sec * 1s + status.st_mtim.tv_nsec * 1ns) > time;
}

std::string BeforeExtension(std::string path, std::string_view text) {
  constexpr std::string_view kDoubleExtension = ".pb.gz";
  const bool is_double = path.ends_with(kDoubleExtension);
  const size_t dot = is_double ? path.size() - kDoubleExtension.size() : path.rfind('.');
  return path.insert(std::min(dot, path.size()), text);
}

}  // namespace

bool ParentRecordsTo(std::string_view pattern) {
  const std::string parent = fmt::format("/proc/{}/", getppid());
  const Result<std::string> environment = ReadFile(parent + "environ");
  if (!environment) return false;
  const std::string entry = fmt::format("SONDE_OUTPUT={}", pattern);
  if (std::ranges::count(Split(*environment, '\0'), entry) == 0) return false;
  const Result<std::string> mappings = ReadFile(parent + "maps");
  return mappings && mappings->find("/libsonde.so") != std::string::npos;
}

Result<std::string> ChooseOutputPath(std::string_view pattern, bool is_descendant) {
  const std::string pid = std::to_string(getpid());
  std::string path;
  bool has_pid = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view pair = pattern.substr(i, 2);
    has_pid = has_pid || pair == "%p";
    path += pair == "%p" ? pid : pair.substr(0, 1);
    if (pair == "%p" || pair == "%%") ++i;
  }
  SONDE_TRY(FormatByExtension(path));
  if (is_descendant && !has_pid) path = BeforeExtension(path, "." + pid);

  const std::optional<WallTime> start = StartOfThisProcess();
  std::string unused = path;
  for (int number = 2; start && IsWrittenSince(unused, *start + kStartUncertainty); ++number) {
    unused = BeforeExtension(path, fmt::format("-{}", number));
  }
  return unused;
}

}  // namespace sonde
