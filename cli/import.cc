// sonde import: stores a profile file on the controller as a session.
#include "base/text.h"
#include "cli/api_client.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "profile/encoding.h"
#include "profile/import_limits.h"
#include "profile/view.h"

namespace sonde {
namespace {

struct ImportFlags {
  ApiFlags api;
  std::string file;
  std::optional<std::string> folded_unit;
  std::optional<std::string> name;
  std::vector<std::string> labels;
  std::optional<std::string> idempotency_key;
  ViewText view;
};

std::string NameOf(const ImportFlags& flags) {
  if (flags.name) return *flags.name;
  if (flags.file == "-") return "standard input";
  const std::string base = ToValidUtf8(flags.file.substr(flags.file.rfind('/') + 1));
  return std::string(ClipUtf8(base, kMaxLabelValueSize));
}

Result<std::string> TargetOf(const ImportFlags& flags) {
  std::string labels;
  for (const std::string& label : flags.labels) {
    if (label.find('=') == label.npos) {
      return Fail(ErrorKind::kInvalid, "--label {} is not KEY=VALUE", Quote(label));
    }
    if (!labels.empty()) labels += ',';
    for (const char byte : label) {
      if (byte == ',' || byte == '\\') labels += '\\';
      labels += byte;
    }
  }
  return fmt::format("/imports?name={}{}{}", PercentEncode(NameOf(flags)),
                     labels.empty() ? "" : "&labels=", PercentEncode(labels));
}

Result<std::string> ReadAndEncode(const ImportFlags& flags, const View& view) {
  SONDE_ASSIGN(Profile profile, ReadProfiles({flags.file}, flags.folded_unit));
  if (view.max_nodes != 0 || !view.value.empty()) {
    SONDE_ASSIGN(profile, ApplyView(profile, view));
  }
  PrintMessage(Trim(QualitySummary(profile)));
  return EncodeProfile(profile);
}

// Spares the upload of what the controller would refuse.
Status CheckSize(std::string_view encoded) {
  std::string cause;
  if (encoded.size() > kMaxImportBodyBytes) {
    cause = fmt::format("it has over {} MiB even when compressed", kMaxImportBodyBytes >> 20);
  } else if (const Result<Profile> decoded = DecodeProfile(encoded, kMaxImportBytes); !decoded) {
    cause = decoded.error().message;
  }
  if (cause.empty()) return {};
  return Fail("the profile is too large for the controller: {}; cut it, as with --max-nodes 100000",
              cause);
}

Result<int> RunImport(const ImportFlags& flags) {
  SONDE_ASSIGN(const View view, View::Parse(flags.view));
  SONDE_ASSIGN(const ApiClient api, ApiClient::Create(flags.api));
  HttpRequest request{.method = "POST", .headers = {{"Content-Type", "application/octet-stream"}}};
  SONDE_ASSIGN(request.target, TargetOf(flags));
  if (flags.idempotency_key)
    request.headers.emplace_back("Idempotency-Key", *flags.idempotency_key);
  SONDE_ASSIGN(request.body, ReadAndEncode(flags, view));
  SONDE_TRY(CheckSize(request.body));
  SONDE_ASSIGN(const HttpResponse response, api.Exchange(std::move(request)));
  SONDE_ASSIGN(const Json session,
               Json::Parse(response.body).Within("cannot read the controller's answer"));
  SONDE_TRY(PrintResult(Printable(session["id"].Text()) + "\n"));
  return kExitSuccess;
}

}  // namespace

void AddImportCommand(Command& sonde) {
  Command& command = sonde.AddCommand(
      "import", "Store a profile on the controller as a session, and print its id");
  auto& flags = command.Keep<ImportFlags>();
  command
      .AddPositional("FILE", &flags.file,
                     "A .sonde, pprof, folded or perf script file; - is standard input")
      .Required();
  command.AddOption("--name", "TEXT", &flags.name, "What to call it (default: the file's name)");
  command.AddOption("--label", "KEY=VALUE", &flags.labels, "A label for every sample; repeatable");
  command.AddOption("--max-nodes", "N", &flags.view.max_nodes,
                    "Cut the tree to N nodes first; the rest goes under [other]");
  command.AddOption("--value", "NAME", &flags.view.value,
                    "The value to show by default and to cut by; the others are kept");
  command.AddOption("--idempotency-key", "KEY", &flags.idempotency_key,
                    "Repeated with the same key, the command gives the same session");
  AddFoldedUnitFlag(command, &flags.folded_unit);
  AddApiFlags(command, &flags.api);
  command.SetFooter("Example: sonde import heap.pb.gz --label release=1.4");
  command.OnRun([&flags] { return RunImport(flags); });
}

}  // namespace sonde
