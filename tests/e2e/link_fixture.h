// A fleet whose agent "a" profiles one busy process, and checks of what the controller has against
// what that agent's spool holds.
#pragma once

#include <filesystem>

#include "base/file.h"
#include "base/sqlite.h"
#include "base/text.h"
#include "profile/encoding.h"
#include "tests/e2e/fleet.h"
#include "tests/support/test.h"

namespace sonde {

inline const Arguments kShortWindows = {"--window", "200ms"};

inline Arguments Joined(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Descriptors and mappings of BPF programs, maps, links and perf events.
inline std::vector<std::string> KernelObjects(pid_t pid) {
  const std::string proc = fmt::format("/proc/{}/", pid);
  std::string held = Must(ReadFile(proc + "maps"));
  for (const auto& entry : std::filesystem::directory_iterator(proc + "fd")) {
    if (const auto target = ReadLink(entry.path())) held += *target + "\n";
  }
  std::vector<std::string> objects;
  for (const std::string_view line : Split(held, '\n')) {
    const size_t start = line.find("anon_inode:");
    if (start == line.npos) continue;
    const std::string name(line.substr(start));
    for (const char* kind : {"bpf", "btf", "perf_event"}) {
      if (name.find(kind) != name.npos) objects.push_back(name);
    }
  }
  return objects;
}

class LinkTest : public Fleet {
 protected:
  using Fleet::Fleet;

  // It lasts until EndTarget, so that no test races a duration.
  std::string StartOnTarget(const std::string& more = "") {
    if (!target_) target_ = std::make_unique<Subprocess>(Arguments{Workload("split"), "600"});
    return StartSession(
        fmt::format(R"({{"target": {{"pid": {}}}, "duration": "10m"{}}})", target_->pid(), more));
  }

  void EndTarget() { target_.reset(); }

  bool Commits(const std::string& session, int64_t windows) const {
    return WaitUntil([&] {
      return IntegerAt(Get("/sessions/" + session), "/runs/0/windows/committed") >= windows;
    });
  }

  Database SpoolFile(const std::string& name = "a") const {
    return Must(Database::Open(agent_data(name) + "/spool.db"));
  }

  bool Spools(int64_t pending) const {
    Database spool = SpoolFile();
    return WaitUntil([&] {
      return Must(spool.QueryInteger("SELECT count(*) FROM windows WHERE state = 0")) >= pending;
    });
  }

  std::vector<Profile> Spooled(const std::string& session, const std::string& column,
                               const std::string& name = "a") const {
    Database spool = SpoolFile(name);
    Statement row = Must(spool.Query(
        "SELECT " + column + " FROM windows JOIN profiles ON window_id = id WHERE session = ?",
        session));
    std::vector<Profile> windows;
    while (Must(row.Step())) windows.push_back(Must(DecodeProfile(row.Text(0), kMaxProfileBytes)));
    return windows;
  }

  // Waits for the session, and checks that the controller has just what the agent recorded.
  boost::json::value Settle(const std::string& id, const std::string& name = "a") const {
    boost::json::value session = WaitForSession(id);
    const std::vector<Profile> windows = Spooled(id, "coalesce(tree, cut)", name);
    int64_t total = 0;
    for (const Profile& window : windows) total += window.Total();
    CHECK(total > 0);
    CHECK(IntegerAt(Get("/sessions/" + id + "/top"), "/total") == total);
    CHECK(IntegerAt(session, "/runs/0/windows/recorded") == std::ssize(windows));
    CHECK(IntegerAt(session, "/runs/0/windows/committed") == std::ssize(windows));
    return session;
  }

  Arguments AgentCommand(const Arguments& options, const std::string& name = "a") const {
    return Joined({Program("sonde-agent"), "--data", agent_data(name), "--name", name}, options);
  }

  // For an agent with short windows that reaches the controller at `address`.
  Arguments AgentVia(const std::string& address, const Arguments& options = {},
                     const std::string& name = "a") const {
    const Arguments link = {"--controller", address, "--token", join_token()};
    return AgentCommand(Joined(Joined(link, kShortWindows), options), name);
  }

  bool ComesOnline(const std::string& name = "a") const {
    return WaitUntil([&] { return IsOnline(name); });
  }

  bool Reaches(const std::string& session, const std::string& state) const {
    return WaitUntil([&] { return TextAt(Get("/sessions/" + session), "/runs/0/state") == state; });
  }

  // A short session, all of which has to arrive. Gives its id.
  std::string RecordWhole(const std::string& name = "a") {
    std::string agent_id;
    const boost::json::value list = Get("/agents");
    for (const boost::json::value& agent : list.at("agents").as_array()) {
      if (TextAt(agent, "/name") == name && FlagAt(agent, "/online"))
        agent_id = TextAt(agent, "/id");
    }
    std::string id = StartOnTarget(fmt::format(R"(, "agents": "agent_id={}")", agent_id));
    REQUIRE(Commits(id, 3));
    EndTarget();
    CHECK(FlagAt(Settle(id, name), "/complete"));
    return id;
  }

  Outcome RunAgent(const Arguments& options) const {
    return Run(AgentCommand(options), {.environment = {"SONDE_CONTROLLER=" + url()}});
  }

  size_t CountAgents() const { return Get("/agents").at("agents").as_array().size(); }

 private:
  std::unique_ptr<Subprocess> target_;
};

}  // namespace sonde
