// Refinements and queries across sessions, with a real agent that samples a real process.
#include <boost/json/parse.hpp>

#include "base/text.h"
#include "net/url.h"
#include "tests/e2e/fleet.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

namespace json = boost::json;

struct ResultTest : Fleet {
  ResultTest() { StartAgent("a"); }

  std::string Start(int nodes) const {
    return StartSession(fmt::format(
        R"({{"target": {{"name": "{}"}}, "duration": "1s", "hz": 499, "upload_nodes": {}}})", name,
        nodes));
  }

  int64_t TotalOf(const std::string& path) const { return IntegerAt(Get(path), "/total"); }

  const std::string name = UniqueName("s");
  Subprocess split{{directory().Copy(Workload("split"), name), "600"}};
};

// The path of the heaviest node of a function in a tree, or nothing.
std::string PathTo(const json::value& tree, const std::string& function) {
  const auto cell = [&](std::string_view column, int64_t node) {
    return IntegerAt(tree, fmt::format("/nodes/{}/{}", column, node));
  };
  const auto name_of = [&](int64_t node) {
    return TextAt(tree, fmt::format("/functions/name/{}", cell("function", node)));
  };
  int64_t best = 0;
  for (int64_t node = 1; node < std::ssize(tree.at("nodes").at("parent").as_array()); ++node) {
    if (name_of(node) != function) continue;
    if (best == 0 || cell("total", node) > cell("total", best)) best = node;
  }
  std::string path;
  for (; best > 0; best = cell("parent", best)) path.insert(0, ";" + name_of(best));
  return path.empty() ? path : path.substr(1);
}

TEST_CASE_METHOD(ResultTest, "refining adds detail and changes no total, also after an absence") {
  const std::string uncut = Start(8192);
  const std::string id = Start(1);
  WaitForSession(uncut);
  WaitForSession(id);
  const json::value reference = Get("/sessions/" + uncut + "/tree");
  const std::string sixty = PathTo(reference, "sixty");
  const std::string main = PathTo(reference, "main");
  REQUIRE(sixty == main + ";sixty");
  const std::string session = "/sessions/" + id;
  const json::value before = Get(session + "/top");
  const std::string zoom = session + "/tree?call_site=" + PercentEncode(sixty);
  const json::value hidden = Get(zoom);
  CHECK(IntegerAt(hidden, "/total") == 0);

  const Outcome refined =
      Sonde({"session", "refine", id, "--call-site", sixty, "--wait", "-o", "-"});
  INFO(refined.err);
  REQUIRE(refined.code == 0);
  CHECK_THAT(refined.out, Has(sixty));
  CHECK_THAT(refined.err, Has("Refined 1 of 1 window.") && !Has("may be missing"));
  CHECK(FlagAt(Get(zoom), "/exact"));
  CHECK(TotalOf(zoom) > 0);
  CHECK(TotalOf(zoom) <= IntegerAt(hidden, "/nodes/upper/0"));
  CHECK(PathTo(Get(session + "/tree"), "thirty").empty());
  CHECK_FALSE(FlagAt(Get(session + "/tree"), "/exact"));

  KillAgent("a");
  REQUIRE(WaitUntil([&] { return !IsOnline("a"); }));
  const Outcome waited =
      Sonde({"session", "refine", id, "--call-site", main, "--wait", "--timeout", "200ms"});
  CHECK(waited.code == 5);
  CHECK_THAT(waited.err, Has("the agent is offline"));
  KillController();
  StartController();
  StartAgent("a");
  REQUIRE(WaitUntil([&] { return FlagAt(Get(session + "/refinements"), "/refinements/1/ended"); }));
  CHECK(FlagAt(Get(session + "/refinements"), "/refinements/1/complete"));
  CHECK_THAT(PathTo(Get(session + "/tree"), "thirty"), Has(main + ";"));

  const json::value after = Get(session + "/top");
  CHECK(FlagAt(after, "/exact"));
  CHECK(after.at("total") == before.at("total"));
  CHECK(after.at("functions") == before.at("functions"));
}

TEST_CASE_METHOD(ResultTest,
                 "the routes and the command line take regexes, invert and a function") {
  const std::string id = Start(8192);
  WaitForSession(id);
  const std::string session = "/sessions/" + id;
  const int64_t sixty = TotalOf(session + "/top?focus=sixty");
  CHECK(sixty > 0);
  CHECK(sixty + TotalOf(session + "/top?ignore=sixty") == TotalOf(session + "/top"));
  CHECK(TotalOf(session + "/tree?focus=sixty&hide=sixty&invert=true") == sixty);
  CHECK_THAT(PathTo(Get(session + "/tree?invert=true&focus=sixty"), "main"), Has("sixty;main"));
  const json::value calls = Get(session + "/top?function=sixty&sort=total").at("function");
  CHECK(calls.at_pointer("/callers/0/name") == "main");
  CHECK(IntegerAt(calls, "/callers/0/total") == sixty);
  const Outcome listed = Sonde({"query", "--from", "-1h", "--function", "sixty", "--json"});
  CHECK(json::parse(listed.out).at("function") == calls);
  const Outcome twice =
      Sonde({"top", "session:" + id, "session:" + id, "--focus", "sixty", "--json"});
  CHECK(IntegerAt(json::parse(twice.out), "/total") == 2 * sixty);
  CHECK_THAT(Call({.path = session + "/top?hide=nonesuch"}).body, Has("matches no function"));
  for (const std::string query : {"focus=%28", "invert=2", "sort=name", "function=nonesuch"}) {
    CHECK(Call({.path = fmt::format("{}/top?{}", session, query)}).status == 400);
  }
}

TEST_CASE_METHOD(ResultTest, "a query adds up sessions that follow each other") {
  int64_t sum = 0;
  for (int i = 0; i < 2; ++i) {
    const std::string id = Start(8192);
    WaitForSession(id);
    sum += TotalOf("/sessions/" + id + "/top");
    CHECK(TotalOf("/sessions/" + id + "/top?to=-1h") == 0);
  }
  REQUIRE(sum > 0);
  const Outcome listed = Sonde({"query", "--from", "-1h", "--where", "agent=a", "--json"});
  INFO(listed.err);
  REQUIRE(listed.code == 0);
  CHECK(IntegerAt(json::parse(listed.out), "/total") == sum);
  CHECK_THAT(listed.err, Has("of 2 sessions on 1 agent"));
  CHECK_THAT(Sonde({"query", "--from", "-1h", "--by", "agent", "-o", "-"}).out, Has("agent=a;"));
  CHECK(TotalOf("/tree?from=-1h") == sum);
  CHECK(TotalOf("/top?from=-1h&kind=heap") == 0);
  CHECK(TotalOf("/top?from=-2h&to=-1h") == 0);
  for (const std::string query : {"", "from=yesterday", "from=-1h&to=-2h", "from=-1h&kind=cup"}) {
    CHECK(Call({.path = "/top?" + query}).status == 400);
  }
}

}  // namespace
}  // namespace sonde
