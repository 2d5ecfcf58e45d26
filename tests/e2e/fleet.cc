#include "tests/e2e/fleet.h"

#include <boost/json/parse.hpp>
#include <csignal>
#include <stdexcept>

#include "base/file.h"
#include "base/text.h"
#include "tests/support/wait.h"

namespace sonde {
namespace {

void Require(bool condition, const std::string& otherwise) {
  if (!condition) throw std::runtime_error(otherwise);
}

std::string ReadToken(const std::string& path) {
  const Result<std::string> text = ReadFile(path);
  Require(text.ok(), "cannot read " + path);
  return std::string(Trim(*text));
}

Outcome End(Subprocess& process, int signal) {
  process.Signal(signal);
  Require(WaitUntil([&] { return !process.Running(); }), "it does not stop: " + process.Err());
  return process.Wait();
}

}  // namespace

boost::json::value ApiReply::Json() const { return boost::json::parse(body); }

std::string TextAt(const boost::json::value& json, std::string_view pointer) {
  return std::string(std::string_view(json.at_pointer(pointer).as_string()));
}

int64_t IntegerAt(const boost::json::value& json, std::string_view pointer) {
  return json.at_pointer(pointer).as_int64();
}

bool FlagAt(const boost::json::value& json, std::string_view pointer) {
  return json.at_pointer(pointer).as_bool();
}

Fleet::Fleet(Arguments controller_options) : controller_options_(std::move(controller_options)) {
  StartController();
  admin_token_ = ReadToken(controller_data() + "/admin.token");
  join_token_ = ReadToken(controller_data() + "/agent.token");
}

std::string Fleet::url() const { return fmt::format("https://127.0.0.1:{}", port_); }

void Fleet::KillController() { End(*controller_, SIGKILL); }

Outcome Fleet::StopController() { return End(*controller_, SIGTERM); }

void Fleet::StartController() {
  Arguments arguments = {Program("sonde-controller"), "--data", controller_data(), "--listen",
                         fmt::format("127.0.0.1:{}", port_)};
  arguments.insert(arguments.end(), controller_options_.begin(), controller_options_.end());
  std::string out;
  // While the controller was down, someone's outgoing connection may have borrowed its port.
  const bool settled = WaitUntil([&] {
    controller_ = std::make_unique<Subprocess>(arguments);
    const bool spoke = WaitUntil([&] {
      out = controller_->Out();
      return out.ends_with('\n') || !controller_->Running();
    });
    return !spoke || controller_->Err().find("in use") == std::string::npos;
  });
  Require(settled && out.ends_with('\n'), "the controller did not start: " + controller_->Err());
  port_ = static_cast<uint16_t>(std::stoi(out.substr(out.rfind(':') + 1)));
}

Subprocess& Fleet::StartAgent(const std::string& name, const Arguments& options) {
  agents_.erase(name);
  // Else an earlier agent of this name would pass for the new one.
  Require(WaitUntil([&] { return !IsOnline(name); }), "agent " + name + " stays online");
  LaunchAgent(name, {.options = options});
  AwaitAgent(name);
  return agent(name);
}

Subprocess& Fleet::LaunchAgent(const std::string& name, const AgentLaunch& launch) {
  Arguments arguments = launch.prefix;
  arguments.insert(arguments.end(),
                   {Program("sonde-agent"), "--controller", launch.url.value_or(url()), "--data",
                    agent_data(name), "--name", name});
  const std::string token = launch.token.value_or(join_token_);
  if (!token.empty()) arguments.insert(arguments.end(), {"--token", token});
  arguments.insert(arguments.end(), launch.options.begin(), launch.options.end());
  agents_.erase(name);
  return *(agents_[name] = std::make_unique<Subprocess>(
               arguments, SubprocessOptions{.environment = launch.environment}));
}

void Fleet::AwaitAgent(const std::string& name) {
  const Subprocess& process = agent(name);
  const bool settled = WaitUntil([&] { return !process.Running() || IsOnline(name); });
  Require(settled && process.Running(), "agent " + name + " did not connect: " + process.Err());
}

void Fleet::KillAgent(const std::string& name) { End(agent(name), SIGKILL); }

Outcome Fleet::StopAgent(const std::string& name) { return End(agent(name), SIGTERM); }

bool Fleet::IsOnline(const std::string& name) const {
  const boost::json::value list = Get("/agents");
  for (const boost::json::value& agent : list.at("agents").as_array()) {
    if (TextAt(agent, "/name") == name && FlagAt(agent, "/online")) return true;
  }
  return false;
}

Outcome Fleet::Sonde(Arguments arguments) const {
  return SondeAs(admin_token_, std::move(arguments));
}

Outcome Fleet::SondeAs(const std::string& token, Arguments arguments) const {
  arguments.insert(arguments.begin(), Program("sonde"));
  SubprocessOptions options = CliOptions();
  options.environment.back() = "SONDE_TOKEN=" + token;
  return Run(arguments, options);
}

SubprocessOptions Fleet::CliOptions() const {
  return {.environment = {"SONDE_CONTROLLER=" + url(), "SONDE_TOKEN=" + admin_token_},
          .directory = directory_.path()};
}

ApiReply Fleet::Call(const ApiCall& call) const {
  Arguments curl = {"curl", "--disable", "--silent", "--show-error", "--globoff", "--noproxy", "*"};
  curl.insert(curl.end(), {"--cacert", controller_data() + "/ca.pem", "--request", call.method});
  curl.insert(curl.end(), {"--write-out", "\n%{http_code} %{content_type}"});
  const std::string token = call.token.value_or(admin_token_);
  if (!token.empty()) curl.insert(curl.end(), {"--header", "Authorization: Bearer " + token});
  for (const std::string& header : call.headers) curl.insert(curl.end(), {"--header", header});
  if (!call.body.empty()) curl.insert(curl.end(), {"--data-binary", "@-"});
  curl.push_back(url() + "/api/v1" + call.path);

  const std::string out = OutputOf(curl, {.input = call.body});
  const size_t end = out.rfind('\n');
  return {std::stoi(out.substr(end + 1, 3)), out.substr(end + 5), out.substr(0, end)};
}

boost::json::value Fleet::Get(const std::string& path) const {
  const ApiReply reply = Call({.path = path});
  Require(reply.status == 200, fmt::format("GET {} gave {}: {}", path, reply.status, reply.body));
  return reply.Json();
}

std::string Fleet::StartSession(const std::string& request) const {
  const ApiReply reply = Call({.method = "POST", .path = "/sessions", .body = request});
  Require(reply.status == 201, fmt::format("no session, but {}: {}", reply.status, reply.body));
  return TextAt(reply.Json(), "/id");
}

boost::json::value Fleet::WaitForSession(const std::string& id) const {
  ApiReply reply;
  const bool ended = WaitUntil([&] {
    // Each look costs a process and a handshake.
    if (reply.status != 0) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    reply = Call({.path = "/sessions/" + id});
    return reply.status != 200 || FlagAt(reply.Json(), "/ended");
  });
  Require(ended && reply.status == 200, "the session did not end: " + reply.body);
  return reply.Json();
}

}  // namespace sonde
