// Which agents a session runs on, and what the CLI says of them. No test here needs a sampler.
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/sqlite.h"
#include "base/text.h"
#include "tests/e2e/fleet.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

namespace json = boost::json;

struct ChoiceTest : Fleet {
  ChoiceTest() {
    StartAgent("gone");
    KillAgent("gone");
    StartAgent("here");
    REQUIRE(WaitUntil([&] { return !IsOnline("gone"); }));
  }

  // A session that is never due while the test lasts.
  Outcome Start(const Arguments& more) const {
    Arguments arguments = {"session", "start", "--agents",   "*",
                           "--name",  "none",  "--start-at", "+1d"};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return Sonde(arguments);
  }

  size_t Count(const std::string& query) const {
    return Get("/sessions?" + query).at("sessions").as_array().size();
  }
};

TEST_CASE_METHOD(ChoiceTest, "a dry run tells what each agent would do, and stores nothing") {
  const Outcome outcome = Sonde({"session", "start", "--agents", "*", "--dry-run", "--json"});
  const json::value dry_run = json::parse(outcome.out);
  CHECK(TextAt(dry_run, "/runs/0/agent") == "gone");
  CHECK(TextAt(dry_run, "/runs/0/action") == "skip");
  CHECK(TextAt(dry_run, "/runs/1/action") == "record");
  CHECK_THAT(Start({"--dry-run"}).out, Has("wait") && Has("offline"));
  CHECK(Count("") == 0);
  CHECK_THAT(Call({.path = "/audit"}).body, Has("agent.enrol") && !Has("session.start"));
}

TEST_CASE_METHOD(ChoiceTest,
                 "a pick takes online agents first, and a key makes it safe to repeat") {
  const Outcome first = Start({"--pick", "1", "--idempotency-key", "k"});
  CHECK_THAT(first.err, Has("Picked 1 of the 2"));
  CHECK(Start({"--pick", "1", "--idempotency-key", "k"}).out == first.out);
  CHECK_THAT(Start({"--pick", "2", "--idempotency-key", "k"}).err, Has("different request"));
  for (int time = 0; time < 7; ++time) Start({"--pick", "1"});
  CHECK(Count("agent=here&state=pending&origin=request") == 8);
  CHECK(Count("agent=gone") == 0);
  CHECK(Sonde({"session", "cancel", std::string(Trim(first.out))}).code == 0);
  CHECK(Count("state=cancelled") == 1);
  CHECK(Count("origin=schedule") == 0);
  CHECK(Sonde({"session", "list", "--state", "odd"}).code == 2);
}

TEST_CASE_METHOD(ChoiceTest, "a session's own JSON starts another like it") {
  const json::value first = Get("/sessions/" + std::string(Trim(Start({"--hz", "7"}).out)));
  CHECK(TextAt(first, "/created_by/token") == "admin");
  const json::value second = Get("/sessions/" + StartSession(json::serialize(first)));
  CHECK(second.at("id") != first.at("id"));
  for (const char* field : {"hz", "target", "start_at", "pick", "expires"}) {
    CHECK(second.at(field) == first.at(field));
  }
  CHECK_THAT(Sonde({"session", "start", "--agents", "*", "--start-at", "2001-01-01T00:00:00Z"}).err,
             Has("is past"));
}

TEST_CASE_METHOD(Fleet, "of 2,000 agents, those that did not answer are named") {
  KillController();
  Database database = Must(Database::Open(controller_data() + "/controller.db"));
  Must(database.ExecuteScript(
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)"
      " INSERT INTO agents (id, secret_hash, join_token, enrolled, name, since)"
      " SELECT i, i, 'agent', 0, 'host-' || i, 0 FROM n"));
  StartController();
  std::string id;
  for (int time = 0; time < 6; ++time) id = StartSession(R"({"agents": "*"})");
  Must(
      database.ExecuteScript("UPDATE runs SET state = 'done', reason = '', started = 1, sampled = 1"
                             " WHERE agent NOT IN ('17', '1999')"));
  const std::string shown = Sonde({"session", "show", id}).out;
  CHECK_THAT(shown, Has("2 of 2000 agents: host-17, host-1999") && !Has("host-18"));
  CHECK_THAT(Sonde({"session", "wait", id}).err, Has("No answer from 2 of 2000 agents: host-17"));
  const json::value page = Get("/sessions?runs=unanswered");
  CHECK(page.at("sessions").as_array().size() == 5);
  CHECK(page.at("sessions").at(0).at("runs").as_array().size() == 2);
  CHECK(
      Get("/sessions?runs=none&cursor=" + TextAt(page, "/next")).at("sessions").as_array().size() ==
      1);
}

TEST_CASE_METHOD(Fleet, "an agent is shown with its spool, and stops when it is removed") {
  StartAgent("web");
  REQUIRE(WaitUntil([&] { return Get("/agents/web").at("spool").is_object(); }));
  CHECK_THAT(Sonde({"agents", "show", "web"}).out, Has("of 100.0 MiB"));
  CHECK(Sonde({"agents", "remove", "web"}).code == 0);
  CHECK(agent("web").Wait().code != 0);
  CHECK(Call({.path = "/agents/web"}).status == 404);
}

}  // namespace
}  // namespace sonde
