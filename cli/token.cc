// sonde token: creates credentials for a controller.
#include "base/text.h"
#include "cli/api_client.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace sonde {
namespace {

struct CreateFlags {
  ApiFlags api;
  std::string role;
  std::string name;
};

Result<int> RunCreate(const CreateFlags& flags) {
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  SONDE_ASSIGN(const Json token,
               api.Post("/tokens", fmt::format(R"({{"role":{},"name":{}}})", JsonText(flags.role),
                                               JsonText(flags.name))));
  SONDE_TRY(PrintResult(Printable(token["token"].Text()) + "\n"));
  return kExitSuccess;
}

}  // namespace

void AddTokenCommand(Command& sonde) {
  Command& create = sonde.AddCommand("token", "Manage the credentials of a controller")
                        .AddCommand("create", "Print a new token, which cannot be shown again");
  auto& flags = create.Keep<CreateFlags>();
  create.AddOption("--role", "ROLE", &flags.role, "agent, viewer, operator or admin").Required();
  create.AddOption("--name", "TEXT", &flags.name, "Whom or what it is for");
  AddApiFlags(create, &flags.api);
  create.SetFooter(
      "Agents join with an agent token. Viewers read, operators also run sessions, and admins "
      "also\n"
      "create tokens.");
  create.OnRun([&flags] { return RunCreate(flags); });
}

}  // namespace sonde
