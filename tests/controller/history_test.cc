// Queries across sessions, and the limits on all queries.
#include "controller/query/history.h"

#include "controller/query/aggregate.h"
#include "controller/store/window_store.h"
#include "profile/merge.h"
#include "tests/controller/rig.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;
using WeightsByPid = std::map<std::string, int64_t>;

Profile OfProcesses(const WeightsByPid& weights) {
  ProfileMerger merger;
  for (const auto& [pid, weight] : weights) {
    Must(merger.Add(ProfileOf({{"f", weight}}, {{"pid", pid}})));
  }
  return std::move(merger).Finish();
}

std::string NotesOf(const QueryResult& result) { return QualitySummary(result.profile); }

struct HistoryTest : Rig {
  // A finished session with a window of 10 s for each profile, from `start` after `zero`.
  Session Record(Duration start, const std::vector<Profile>& windows,
                 SessionRequest request = {.target = "name", .target_value = "x"}) {
    if (!request.agents) request.agents = "agent=a";
    request.duration = 10s * windows.size();
    Session session = Start(request);
    const ScriptedAgent& recorder = request.agents == "agent=a" ? agent : other;
    for (const Profile& window : windows) {
      link::Chunk chunk = ChunkOf(session, sequence++, window);
      chunk.start = BootTime(1h + start);
      chunk.end = BootTime(1h + (start += 10s));
      recorder.Upload(chunk);
    }
    recorder.Finish(session, windows.size());
    return Find(session);
  }

  QueryResult Between(Duration from, Duration to, const SessionChoice& choice = {},
                      const std::string& where = "*") {
    return Must(QueryHistory(*store, choice,
                             {{.where = Must(Selector::Parse(where))}, {zero + from, zero + to}}));
  }

  ScriptedAgent agent{*this, "a", {{"region", "eu"}}};
  WallTime zero =
      *Must(store->fleet().FindBoot(Must(store->fleet().ListAgents(0, 1)).at(0).id, "boot")) + 1h;
  ScriptedAgent other{*this, "b", {{"region", "us"}}};
  uint64_t sequence = 0;
};

TEST_CASE_METHOD(HistoryTest, "a range adds up the sessions of one kind, by time and labels") {
  Record(0s, {OfProcesses({{"1", 1}}), OfProcesses({{"1", 20}})});
  Record(60s, {OfProcesses({{"1", 300}})});
  Record(0s, {OfProcesses({{"1", 4000}})}, {.agents = "agent=b"});
  Record(30s, {OfProcesses({{"1", 50000}})}, {.kind = "alloc"});
  const QueryResult all = Between(-1h, 1h);
  CHECK((all.profile.Total() == 4321 && all.complete));
  CHECK_THAT(NotesOf(all), Has("4 windows of 3 sessions on 2 agents") && !Has("overlap"));
  CHECK(Between(-1h, 1h, {}, "region=eu").profile.Total() == 321);
  CHECK(Between(-1h, 1h, {.kind = "alloc"}).profile.Total() == 50000);
  CHECK(Between(-1h, 1h, {.plan = "another"}).profile.Total() == 0);
  CHECK_THAT(NotesOf(Between(1h, 2h)), Has("no \"cpu\" session that matches has a window"));
}

TEST_CASE_METHOD(HistoryTest, "ranges that touch share no window and miss none") {
  const Session session = Record(0s, {OfProcesses({{"1", 1}}), OfProcesses({{"1", 20}})});
  for (const Duration edge : {4s, 5s, 10s, 15s, 16s}) {
    CHECK(Between(-1h, edge).profile.Total() + Between(edge, 1h).profile.Total() == 21);
  }
  CHECK(Between(6s, 1h).profile.Total() == 20);
  CHECK_THAT(NotesOf(Between(4s, 1h)), Has("counts whole if its middle is inside"));
  CHECK(Must(QuerySession(*store, session, {.range = {.to = zero + 10s}})).profile.Total() == 1);
}

TEST_CASE_METHOD(HistoryTest, "a process that two sessions recorded at once counts once") {
  Record(3s, {OfProcesses({{"1", 1000}, {"2", 5}})});
  Record(0s, {OfProcesses({{"1", 100}}), OfProcesses({{"1", 200}})});
  const QueryResult result = Between(-1h, 1h);
  CHECK(result.profile.Total() == 305);
  CHECK(result.profile.quality.samples == 3);
  CHECK_THAT(NotesOf(result), Has("left out of 1 window\n") && !Has("twice"));
}

TEST_CASE_METHOD(HistoryTest, "a session of all processes speaks for those that it found idle") {
  Record(0s, {OfProcesses({{"1", 100}}), OfProcesses({{"1", 200}})}, {});
  Record(3s, {OfProcesses({{"2", 5}})});
  CHECK(Between(-1h, 1h).profile.Total() == 300);
}

TEST_CASE_METHOD(HistoryTest, "what overlapping windows leave doubled or missing is measured") {
  Record(0s, {OfProcesses({{"1", 100}}), OfProcesses({{"1", 200}})});
  Record(-7s, {OfProcesses({{"1", 1}})});
  Record(12s, {OfProcesses({{"1", 20}})});
  const QueryResult result = Between(-1h, 1h);
  CHECK(result.profile.Total() == 301);
  CHECK_THAT(NotesOf(result),
             Has("up to 3s of recording counts twice") && Has("up to 2s that no other covers"));
}

TEST_CASE_METHOD(HistoryTest, "only an agent's last snapshot in the range counts") {
  const auto live = [](int64_t bytes) {
    Profile profile = OfProcesses({{"1", bytes}});
    profile.value_types[0] = {"live", "bytes", true};
    return profile;
  };
  Record(0s, {live(1), live(20)}, {.kind = "heap"});
  Record(60s, {live(300)}, {.kind = "heap"});
  CHECK(Between(-1h, 1h, {.kind = "heap"}).profile.Total() == 300);
  CHECK(Between(-1h, 30s, {.kind = "heap"}).profile.Total() == 20);
  CHECK_THAT(NotesOf(Between(-1h, 1h, {.kind = "heap"})), Has("each agent's last"));
}

TEST_CASE_METHOD(HistoryTest, "an SDK and its daemon in different sessions are pointed out") {
  const ScriptedAgent sdk(*this, "sdk", {}, {.embedded = true, .process = "p"});
  const Session session = Start({.agents = "agent=sdk"});
  sdk.Upload(ChunkOf(session, 0, OfProcesses({{"1", 1}})));
  Record(60s, {OfProcesses({{"1", 20}})});
  const QueryResult apart = Between(-1h, 1h);
  CHECK_FALSE(apart.complete);
  CHECK_THAT(NotesOf(apart), Has("not complete: 1 session") && !Has("twice"));
  Record(2s, {OfProcesses({{"1", 20}})});
  CHECK_THAT(NotesOf(Between(-1h, 1h)), Has("may count twice"));
}

TEST_CASE_METHOD(HistoryTest, "an unreadable window is left out, and the result says so") {
  const Session session = Record(0s, {OfProcesses({{"1", 7}})});
  Must(store->windows().CommitWindow(
      {{session.runs.at(0).agent_id, 7, 99}, session.record.id, zero + 10s, zero + 20s}, "damaged",
      [](const SessionRecord&, const RunRecord& run) { return run.progress; }));
  const QueryResult result = Must(QuerySession(*store, session, {}));
  CHECK(result.profile.Total() == 7);
  CHECK_FALSE(result.complete);
  CHECK_THAT(NotesOf(result), Has("1 unreadable window is left out, of agent \"a\""));
  CHECK_FALSE(Between(-1h, 1h).complete);
}

TEST_CASE_METHOD(HistoryTest, "a result past the limit of memory is refused, and a filter helps") {
  WeightsByPid many;
  for (int pid = 1; pid <= 4000; ++pid) many[std::to_string(pid)] = 1;
  const Session session = Record(0s, {OfProcesses(many)});
  Query query{.memory_limit = size_t{1} << 20};
  const Result<QueryResult> refused = QuerySession(*store, session, query);
  REQUIRE_FALSE(refused.ok());
  CHECK(refused.error().kind == ErrorKind::kLimit);
  CHECK_THAT(refused.error().message, Has("1 MiB"));
  query.view.where = Must(Selector::Parse("pid=7"));
  CHECK(Must(QuerySession(*store, session, query)).profile.Total() == 1);
}

}  // namespace
}  // namespace sonde
