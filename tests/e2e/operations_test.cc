// Looking after a real controller: its settings, figures, backups and shutdown.
#include <csignal>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "tests/e2e/raw_client.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

namespace fs = std::filesystem;

Outcome Controller(Arguments arguments) {
  arguments.insert(arguments.begin(), Program("sonde-controller"));
  return Run(arguments);
}

// Its one agent is offline, so that nothing is sampled.
struct QuietFleet : Fleet {
  QuietFleet() {
    StartAgent("edge");
    KillAgent("edge");
    REQUIRE(WaitUntil([&] { return !IsOnline("edge"); }));
  }

  std::string Waiting() const {
    return StartSession(R"({"target": {"name": "none"}, "expires": "1d"})");
  }
  bool Has(const std::string& id) const { return Call({.path = "/sessions/" + id}).status == 200; }
};

TEST_CASE("a wrong setting is refused by file, line and name") {
  const TemporaryDirectory directory;
  const auto refusal = [&](const char* toml) {
    const Outcome outcome = Controller({"--data", directory / "data", "--listen", "127.0.0.1:0",
                                        "--config", directory.Write("c.toml", toml)});
    CHECK(outcome.code == 2);
    return outcome.err;
  };
  CHECK_THAT(refusal("\nretain-size = '1GiB'"),
             Has(R"(c.toml:2: unknown key "retain-size"; did you mean "retain_size"?)"));
  CHECK_THAT(refusal("retain = 30"), Has(R"(c.toml:1: "retain" must be text in quotes)"));
  CHECK_THAT(refusal("retain_size = '0'"), Has("at least 1MiB"));
}

TEST_CASE("retention deletes a session that has ended, logs it and counts it") {
  QuietFleet fleet;
  const std::string waiting = fleet.Waiting();
  const std::string ended = fleet.Waiting();
  fleet.Call({.method = "POST", .path = "/sessions/" + ended + "/cancel"});
  fleet.StopController();
  fleet.SetControllerOptions({"--config", fleet.directory().Write("c.toml", "retain = '1s'")});
  fleet.StartController();
  REQUIRE(WaitUntil([&] { return !fleet.Has(ended); }));
  CHECK(fleet.Has(waiting));
  CHECK_THAT(MetricsOf(fleet), Has("\nsonde_retention_deleted_sessions_total 1\n"));
  CHECK_THAT(fleet.StopController().err, Has("deleted session " + ended));
}

TEST_CASE("metrics need a token, and name routes rather than what clients sent") {
  const QuietFleet fleet;
  fleet.Waiting();
  CHECK_FALSE(fleet.Has("invented"));
  fleet.Call({.path = "/invented"});
  CHECK_THAT(RawClient(fleet, "GET /metrics HTTP/1.1\r\n\r\n").Await("\r\n"), Has(" 401 "));
  const std::string text = MetricsOf(fleet);
  CHECK_THAT(text, !Has("invented"));
  for (const char* line :
       {R"(sonde_agents{state="offline"} 1)", R"(sonde_sessions{state="under_way"} 1)",
        R"(sonde_runs{state="pending"} 1)", "sonde_sign_in_failures_total 1",
        R"(sonde_http_requests_total{route="GET /api/v1/sessions/{id}",status="404"} 1)",
        R"(sonde_http_request_duration_seconds_bucket{route="other",le="+Inf"} 1)"}) {
    CHECK_THAT(text, Has("\n" + std::string(line) + "\n"));
  }
}

TEST_CASE("a backup made while it serves brings back that moment, with its tokens and agents") {
  QuietFleet fleet;
  const std::string data = fleet.controller_data();
  const std::string file = fleet.directory() / "backup.db";
  const std::string before = fleet.Waiting();
  REQUIRE(Controller({"backup", "--data", data, "-o", file}).code == 0);
  CHECK(fs::status(file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(Controller({"backup", "--data", data, "-o", data + "/./controller.db"}).code == 2);
  const std::string after = fleet.Waiting();
  CHECK_THAT(Controller({"restore", file, "--data", data}).err, Has("another controller"));

  fleet.KillController();
  const Outcome restored = Controller({"restore", file, "--data", data});
  REQUIRE(restored.code == 0);
  const std::string aside(Trim(restored.err.substr(restored.err.find("is now ") + 7)));
  CHECK_THAT(OutputOf({"sqlite3", aside, "SELECT id FROM sessions"}), Has(after));
  fleet.StartController();
  CHECK(fleet.Has(before));
  CHECK_FALSE(fleet.Has(after));
  fleet.Call({.method = "POST", .path = "/sessions/" + before + "/cancel"});
  fleet.StartAgent("edge");
  CHECK(fleet.Get("/agents").at("agents").as_array().size() == 1);
}

TEST_CASE_METHOD(Fleet, "a damaged, foreign or later backup is refused, and nothing changes") {
  StopController();
  const std::string file = directory() / "backup.db";
  REQUIRE(Controller({"backup", "--data", controller_data(), "-o", file}).code == 0);
  const std::string good = Must(ReadFile(file));
  OutputOf({"sqlite3", file, "PRAGMA user_version=1000"});
  const std::string database = Must(ReadFile(controller_data() + "/controller.db"));
  const std::vector<std::pair<std::string, std::string>> cases = {
      {Must(ReadFile(file)), "upgrade Sonde"},
      {good.substr(0, good.size() / 2), "malformed"},
      {std::string(good).replace(3 * 4096, 4096, 4096, 'x'), "cannot use"},
      {"", "not a controller's database"},
      {std::string(5000, 'x'), "not a database"}};
  for (const auto& [bytes, cause] : cases) {
    const Outcome outcome =
        Controller({"restore", directory().Write("bad.db", bytes), "--data", controller_data()});
    CHECK(outcome.code == 1);
    CHECK_THAT(outcome.err, Has(cause));
  }
  CHECK((Must(ReadFile(controller_data() + "/controller.db")) == database));
}

TEST_CASE_METHOD(
    Fleet, "SIGTERM refuses what it cannot finish, says goodbye on links, and leaves no journal") {
  RawClient stalled(*this, RequestHead("POST /api/v1/sessions", admin_token(),
                                       "Content-Length: 2\r\nExpect: 100-continue\r\n"));
  RawClient finishing(*this, RequestHead("POST /api/v1/tokens", admin_token(),
                                         "Content-Length: 17\r\nExpect: 100-continue\r\n"));
  RawClient link(*this, LinkHead(*this));
  for (RawClient* client : {&stalled, &finishing, &link}) client->Await("\r\n\r\n");
  controller().Signal(SIGTERM);
  CHECK_THAT(link.Await("\x03\xe8"), Has("\x88\x02\x03\xe8"));  // Close, with 1000: normal.
  finishing.Send(R"({"role":"viewer"})");
  CHECK_THAT(finishing.Await("}"), Has(" 201 "));
  CHECK_THAT(stalled.Await("}"), Has(" 503 ") && Has("stopping"));
  CHECK(controller().Wait().code == 0);
  CHECK_FALSE(fs::exists(controller_data() + "/controller.db-wal"));
}

}  // namespace
}  // namespace sonde
