#include "base/command_line.h"
#include "base/console_log.h"
#include "controller/serve.h"

int main(int argc, char** argv) {
  using namespace sonde;
  ControllerOptions options;
  std::string log_level = "info";
  CommandLine line("sonde-controller", "Runs profiling sessions on agents, and keeps the results.");
  Command& command = line.root();
  command.AddOption("--data", "DIR", &options.data, "Where to keep the database and first tokens")
      .Required();
  command.AddOption("--listen", "HOST:PORT", &options.listen,
                    "For both the API and the agents; port 0 takes a free one");
  command.AddOption("--log-level", "LEVEL", &log_level, "debug, info, warning or error");
  command.SetFooter("The first start writes DIR/admin.token, DIR/agent.token and DIR/ca.pem.");
  command.OnRun([&]() -> Result<int> {
    SONDE_ASSIGN(const LogLevel level, ParseLogLevel(log_level));
    InstallConsoleLog(level);
    if (options.data.empty()) return Fail(ErrorKind::kInvalid, "--data needs a folder");
    SONDE_TRY(Serve(options));
    return kExitSuccess;
  });
  return line.Run(argc, argv);
}
