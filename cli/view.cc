// sonde view: writes profiles as one HTML file, and opens it.
#include <unistd.h>

#include <cstdlib>

#include "base/text.h"
#include "cli/browser.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"

namespace sonde {
namespace {

struct ViewCommandFlags {
  std::vector<std::string> files;
  std::optional<std::string> folded_unit;
  OutputFlags output{.format = "html"};
  bool no_open = false;
};

// It is left behind, as the browser reads it after we have gone.
Result<std::string> MakePrivateFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string folder = parent + "/sonde-view-XXXXXX";
  if (mkdtemp(folder.data()) != nullptr) return folder;
  const int error = errno;
  return SystemError(error, "without -o FILE, cannot make a folder in " + Printable(parent));
}

// Returns the file's path.
Result<std::string> WritePage(const ViewCommandFlags& flags, const OutputFlags& where) {
  SONDE_ASSIGN(const Output output, Output::Prepare(where));
  SONDE_ASSIGN(const Profile profile, ReadProfiles(flags.files, flags.folded_unit));
  SONDE_TRY(output.Write(profile, TitleOfFiles(flags.files)));
  return output.path();
}

Result<std::string> WriteTemporaryPage(const ViewCommandFlags& flags) {
  SONDE_ASSIGN(const std::string folder, MakePrivateFolder());
  OutputFlags where = flags.output;
  where.path = folder + "/profile.html";
  Result<std::string> path = WritePage(flags, where);
  if (!path) rmdir(folder.c_str());
  return path;
}

Result<int> RunView(const ViewCommandFlags& flags) {
  // Such a name may well be that of an input.
  if (const Result<Format> format = FormatByExtension(flags.output.path.value_or(""));
      format && *format != Format::kHtml) {
    return Fail(ErrorKind::kInvalid, "view writes HTML; for {}, use sonde convert",
                FormatName(*format));
  }
  SONDE_ASSIGN(const std::string path,
               flags.output.path ? WritePage(flags, flags.output) : WriteTemporaryPage(flags));
  if (flags.output.path == "-") return kExitSuccess;
  SONDE_TRY(PrintResult(path + "\n"));
  if (flags.no_open) return kExitSuccess;
  if (!HasBrowser()) {
    PrintMessage(
        "There is no desktop here. Copy that file to a machine with a browser, as with scp; it "
        "needs nothing else.");
  } else if (const Status opened = OpenInBrowser(path); !opened) {
    return Fail("cannot open a browser: {}; open {} yourself, or set BROWSER",
                opened.error().message, Printable(path));
  }
  return kExitSuccess;
}

}  // namespace

void AddViewCommand(Command& sonde) {
  Command& command = sonde.AddCommand("view", "Open profiles as a flame graph in the browser");
  auto& flags = command.Keep<ViewCommandFlags>();
  AddInputFiles(command, &flags.files);
  AddFoldedUnitFlag(command, &flags.folded_unit);
  command.AddOption("-o,--output", "FILE", &flags.output.path,
                    "Where to write the HTML file (default: a private temporary folder)");
  command.AddFlag("--no-open", &flags.no_open, "Only write the file and print its path");
  AddViewFlags(command, &flags.output.view);
  command.SetFooter("Example: sonde view profile.sonde --by tenant");
  command.OnRun([&flags] { return RunView(flags); });
}

}  // namespace sonde
