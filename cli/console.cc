// sonde console: a link that opens the web console, signed in.
#include "base/text.h"
#include "cli/api_client.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace sonde {
namespace {

struct ConsoleFlags {
  ApiFlags api;
  std::optional<std::string> session;
};

Result<int> RunConsole(const ConsoleFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  std::string next;
  if (flags.session) {
    SONDE_ASSIGN(const Json session, api.Get("/sessions/" + PercentEncode(*flags.session)));
    next = "&next=" + PercentEncode("/sessions/" + session["id"].Text());
  }
  SONDE_ASSIGN(const Url base, ParseUrl(flags.api.controller));
  SONDE_ASSIGN(const Json link, api.Post("/sign-in-links", "{}"));
  SONDE_TRY(PrintResult(fmt::format("{}/#/sign-in?code={}{}\n", base.ToString(),
                                    PercentEncode(link["code"].Text()), next)));
  PrintMessage(fmt::format("The link signs in once, with your token's role, until {}.",
                           Printable(link["expires"].Text())));
  return kExitSuccess;
}

}  // namespace

void AddConsoleCommand(Command& sonde) {
  Command& console = sonde.AddCommand("console", "Print a one-time link to the web console");
  auto& flags = console.Keep<ConsoleFlags>();
  console.AddOption("--session", "ID", &flags.session, "Open this session's profile");
  AddApiFlags(console, &flags.api);
  console.SetFooter(
      "On the controller's own host, --controller http://127.0.0.1:7420 gives a link that\n"
      "opens without a certificate warning.");
  console.OnRun([&flags] { return RunConsole(flags); });
}

}  // namespace sonde
