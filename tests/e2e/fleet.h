// A real controller on a free loopback port, real agents, and the CLI and curl to talk to them.
// For one thread. Failures throw, which fails the test. Link `sonde_test_fleet`.
#pragma once

#include <boost/json/value.hpp>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/files.h"
#include "tests/support/subprocess.h"

namespace sonde {

struct ApiCall {
  std::string method = "GET";
  std::string path;  // Below /api/v1, with its query.
  std::string body;
  std::vector<std::string> headers;  // "Name: value"
  std::optional<std::string> token;  // The admin's unless set. Empty sends none.
};

struct ApiReply {
  int status = 0;
  std::string content_type;
  std::string body;

  boost::json::value Json() const;
};

// The string, integer or boolean at a JSON pointer, such as "/runs/0/state".
std::string TextAt(const boost::json::value& json, std::string_view pointer);
int64_t IntegerAt(const boost::json::value& json, std::string_view pointer);
bool FlagAt(const boost::json::value& json, std::string_view pointer);

// How to start an agent.
struct AgentLaunch {
  Arguments options;                     // Follow the usual ones, as in {"--label", "region=eu"}.
  std::optional<std::string> url;        // The controller's unless set.
  std::optional<std::string> token;      // The join token unless set. Empty gives none.
  std::vector<std::string> environment;  // KEY=VALUE
  Arguments prefix;                      // A command that runs it, such as `env`.
};

class Fleet {
 public:
  // Returns once the controller listens. `controller_options` follow the usual ones.
  explicit Fleet(Arguments controller_options);
  Fleet() : Fleet(Arguments()) {}

  const TemporaryDirectory& directory() const { return directory_; }
  std::string controller_data() const { return directory_ / "controller"; }
  std::string agent_data(const std::string& name) const { return directory_ / ("agent-" + name); }
  uint16_t port() const { return port_; }
  std::string url() const;  // https://127.0.0.1:PORT
  const std::string& admin_token() const { return admin_token_; }
  const std::string& join_token() const { return join_token_; }

  Subprocess& controller() { return *controller_; }
  void KillController();     // With SIGKILL.
  Outcome StopController();  // With SIGTERM.
  void StartController();    // Again, with the same port and data.
  // For its next start.
  void SetControllerOptions(Arguments options) { controller_options_ = std::move(options); }

  // Returns once the API shows it online. A name that was used before keeps its data folder.
  // `options` follow the usual ones, as in {"--label", "region=eu"}.
  Subprocess& StartAgent(const std::string& name, const Arguments& options = {});
  // Returns at once. Kills an earlier agent of that name.
  Subprocess& LaunchAgent(const std::string& name, const AgentLaunch& launch = {});
  // Returns once the API shows it online.
  void AwaitAgent(const std::string& name);
  Outcome StopAgent(const std::string& name);  // With SIGTERM.
  // With SIGKILL. Does not wait for the controller to notice.
  void KillAgent(const std::string& name);
  Subprocess& agent(const std::string& name) { return *agents_.at(name); }
  bool IsOnline(const std::string& name) const;

  // Runs `sonde ARGUMENTS` as the admin.
  Outcome Sonde(Arguments arguments) const;
  Outcome SondeAs(const std::string& token, Arguments arguments) const;
  // SONDE_CONTROLLER and SONDE_TOKEN, for a CLI that runs in the background.
  SubprocessOptions CliOptions() const;

  // Through curl, which verifies the controller by its ca.pem.
  ApiReply Call(const ApiCall& call) const;
  // The JSON of a GET that has to succeed.
  boost::json::value Get(const std::string& path) const;

  // POSTs `request`, which has to succeed, and returns the session's id.
  std::string StartSession(const std::string& request) const;
  // The session, once no run is under way.
  boost::json::value WaitForSession(const std::string& id) const;

 private:
  TemporaryDirectory directory_;
  Arguments controller_options_;
  uint16_t port_ = 0;
  std::string admin_token_;
  std::string join_token_;
  std::unique_ptr<Subprocess> controller_;
  std::map<std::string, std::unique_ptr<Subprocess>> agents_;
};

}  // namespace sonde
