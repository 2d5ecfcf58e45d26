#include "cli/output.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/file.h"
#include "base/text.h"
#include "console/profile_page.h"
#include "profile/filter.h"

namespace sonde {
namespace {

Result<Format> ChooseFormat(const OutputFlags& flags) {
  if (flags.format) return FormatByName(*flags.format);
  if (!flags.path) return Format::kSonde;
  return *flags.path == "-" ? Format::kFolded : FormatByExtension(*flags.path);
}

// What WriteFileAtomically will need, so that a long recording is not lost to a typing error.
Status CheckWritable(std::string path) {
  const std::string context = "cannot write " + path;
  if (struct stat existing{}; stat(path.c_str(), &existing) == 0) {
    if (S_ISDIR(existing.st_mode)) return SystemError(EISDIR, context);
    if (eaccess(path.c_str(), W_OK) != 0) return SystemError(errno, context);
    if (!S_ISREG(existing.st_mode)) return {};
    std::array<char, PATH_MAX> resolved;
    if (realpath(path.c_str(), resolved.data()) != nullptr) path = resolved.data();
  } else if (errno != ENOENT) {
    return SystemError(errno, context);
  }
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  if (eaccess(folder.c_str(), W_OK | X_OK) != 0) return SystemError(errno, context);
  return {};
}

}  // namespace

Status PrintResult(std::string_view text) {
  return WriteAll(STDOUT_FILENO, text).Within("cannot write to standard output");
}

void PrintMessage(std::string_view line) {
  // There is nowhere left to report a failure.
  static_cast<void>(WriteAll(STDERR_FILENO, std::string(line) + "\n"));
}

void PrintQuality(const Profile& whole, const View& view, const Profile& shown) {
  PrintMessage(Trim(QualitySummary(shown)));
  for (const std::string& warning : ViewWarnings(whole, view)) PrintMessage("Warning: " + warning);
  if (shown.stacks.empty() && !whole.stacks.empty()) {
    PrintMessage("Warning: " + EmptyViewWarning(view));
  }
}

std::string TitleOfFiles(const std::vector<std::string>& paths) {
  const std::string& first = paths.front();
  const std::string name = first == "-" ? "Profile" : first.substr(first.rfind('/') + 1);
  return paths.size() == 1 ? name : fmt::format("{} and {} more", name, paths.size() - 1);
}

Result<Output> Output::Prepare(const OutputFlags& flags) {
  if (flags.path == "") return Fail(ErrorKind::kInvalid, "-o needs a file name, or -");
  Output output;
  SONDE_ASSIGN(output.view_, View::Parse(flags.view));
  SONDE_ASSIGN(output.format_, ChooseFormat(flags));
  output.path_ = flags.path.value_or(fmt::format("profile{}", FormatExtension(output.format_)));
  if (!output.is_standard_output()) {
    SONDE_TRY(CheckWritable(output.path_));
  } else if (output.format_ != Format::kFolded && isatty(STDOUT_FILENO) != 0) {
    return Fail(ErrorKind::kInvalid, "{} is {}; redirect standard output, or pass -o FILE",
                FormatName(output.format_),
                output.format_ == Format::kHtml ? "for a browser" : "binary");
  }
  return output;
}

Status Output::Write(const Profile& profile, std::string_view title) const {
  SONDE_ASSIGN(const Profile shown, ApplyView(profile, view_));
  SONDE_ASSIGN(const std::string bytes,
               format_ == Format::kHtml
                   ? ProfilePage(Filter(profile, view_.where, view_.call_site), {}, view_,
                                 title.empty() ? TitleOfFiles({path_}) : title)
                   : RenderApplied(shown, view_, format_));
  SONDE_TRY(WriteBytes(bytes));
  PrintQuality(profile, view_, shown);
  return {};
}

Status Output::WriteBytes(std::string_view bytes) const {
  if (is_standard_output()) return PrintResult(bytes);
  SONDE_TRY(WriteFileAtomically(path_, bytes));
  PrintMessage("Wrote " + Printable(path_));
  return {};
}

}  // namespace sonde
