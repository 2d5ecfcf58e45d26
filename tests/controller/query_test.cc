#include "controller/query/aggregate.h"
#include "profile/top.h"
#include "profile/truncate.h"
#include "tests/controller/rig.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

// Two agents. The second uploads a tree that was cut.
struct QueryTest : Rig {
  QueryTest() {
    eu.Upload(ChunkOf(session, 0, ProfileOf({{"f", 100}}, {{"tenant", "acme"}, {"pid", "1"}})));
    eu.Upload(ChunkOf(session, 1, ProfileOf({{"f", 20}}, {{"tenant", "globex"}})));
    eu.Finish(session, 2);
    us.Upload(ChunkOf(session, 0, Truncate(ProfileOf({{"f", 3}, {"g", 4000}, {"h", 1}}), 3)));
  }

  Top TopOf(const ViewText& text) {
    const View view = Must(View::Parse(text));
    return Must(ComputeTop(Must(Aggregate(*store, Find(session), view.where)), view));
  }

  ScriptedAgent eu{*this, "a", {{"region", "eu"}, {"pid", "agent's own"}}};
  ScriptedAgent us{*this, "b", {{"region", "us"}}};
  Session session = Start();
};

TEST_CASE_METHOD(QueryTest, "windows add up across agents, each under its agent's labels") {
  us.Finish(session, 1);
  const Top top = TopOf({.by = "agent,region"});
  CHECK(top.total == 4124);
  CHECK(top.exact);
  CHECK(top.functions.at(1).name == "f");
  CHECK(top.functions.at(1).self == 123);
  CHECK(top.groups.at(0).labels == Labels{{"agent", "b"}, {"region", "us"}});
  CHECK(top.groups.at(0).total == 4004);
  CHECK(top.groups.at(1).total == 120);
  CHECK(top.quality.notes.empty());
}

TEST_CASE_METHOD(QueryTest, "a filter on agents' labels is exact, and counts only those agents") {
  const Top cut = TopOf({.where = "region=us"});
  CHECK(cut.total == 4004);
  CHECK(cut.exact);
  CHECK(cut.quality.samples == 3);
  const Top mixed = TopOf({.where = "tenant=acme,region!=us"});
  CHECK(mixed.total == 100);
  CHECK(mixed.exact);
  CHECK(mixed.quality.samples == 2);
  CHECK(TopOf({.where = "pid=1"}).total == 100);
}

TEST_CASE_METHOD(QueryTest, "a filter that no sample passes says so, and names a misspelt key") {
  us.Finish(session, 1);
  const Top misspelt = TopOf({.where = "regoin=eu"});
  CHECK(misspelt.total == 0);
  REQUIRE(misspelt.quality.notes.size() == 2);
  CHECK_THAT(*misspelt.quality.notes.begin(),
             Has("no sample has the label \"regoin\"") && Has("region"));
  CHECK(TopOf({.where = "tenant=initech"}).quality.notes ==
        std::set<std::string>{"no sample matches tenant=initech"});
  CHECK(TopOf({.where = "tenant=acme"}).quality.notes.empty());
}

TEST_CASE_METHOD(QueryTest, "the profile of an unfinished session says what it lacks") {
  const Top top = TopOf({});
  REQUIRE(top.quality.notes.size() == 1);
  CHECK_THAT(*top.quality.notes.begin(), Has("not complete: the run on b is running"));
}

}  // namespace
}  // namespace sonde
