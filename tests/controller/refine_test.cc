#include "controller/query/aggregate.h"
#include "controller/query/refinement_progress.h"
#include "controller/query/refinements.h"
#include "profile/filter.h"
#include "profile/top.h"
#include "profile/truncate.h"
#include "tests/controller/rig.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using State = link::Receipt::State;

const link::Hello kAble = {.features = {std::string(link::kFeatureRefine)}};

// One agent, whose one window was cut to main, main;big and main;[other].
struct RefineTest : Rig {
  RefineTest() { agent->Upload(ChunkOf(session, 0, Truncate(whole, 3))); }

  RefinementRecord Request(const std::string& call_site, int64_t nodes = 100) {
    RefinementRecord made = Must(RequestRefinement(*store, session, call_site, nodes, WallNow()));
    services.sessions.Tell(session.runs.at(0).agent_id);
    return made;
  }

  link::Chunk Refined(int64_t cut, const Profile& profile, uint64_t sequence = 0) const {
    link::Chunk chunk = ChunkOf(session, sequence, profile);
    chunk.id.cut = static_cast<uint32_t>(cut);
    return chunk;
  }

  std::vector<link::RefineOrder> Orders() const {
    return agent->inbox->Last<link::Wanted>().refinements;
  }

  RefinedRun Progress(int64_t cut) {
    return Must(ProgressOfRefinement(*store, Find(session), cut)).at(0);
  }

  Profile Merged() { return Must(Aggregate(*store, Find(session), {})); }

  const Profile whole = ProfileOf({{"big", 100}, {"f", 7}, {"g", 2}});
  const Profile of_f = Filter(whole, {}, {"main", "f"});
  std::optional<ScriptedAgent> agent{std::in_place, *this, "a", AgentLabels(), kAble};
  Session session = Start();
};

TEST_CASE_METHOD(RefineTest, "a refinement moves weight out of [other], and counts once") {
  agent->Finish(session, 1);
  const int64_t cut = Request("main;f").cut;
  CHECK(Request("main;f").cut == cut);
  REQUIRE(Orders().size() == 1);
  CHECK(Orders()[0].call_site == CallSite{"main", "f"});
  CHECK(Merged().TruncatedWeight() == 9);

  CHECK(agent->Upload(Refined(cut, of_f)).state == State::kCommitted);
  CHECK(agent->Upload(Refined(cut, of_f)).state == State::kCommitted);
  CHECK(Progress(cut).state == "pending");
  agent->Say(link::RefineReport{session.record.id, static_cast<uint32_t>(cut), 1});
  CHECK(Progress(cut).complete());
  CHECK(Merged().TruncatedWeight() == 2);
  CHECK(Merged().Total() == 109);
  CHECK(Merged().quality.samples == 3);
  CHECK(Find(session).runs.at(0).progress.windows_committed == 1);
  Request("main;f");
  CHECK(Orders().empty());

  const View zoom = {.call_site = {"main", "f"}};
  const Top top = Must(ComputeTop(Must(QuerySession(*store, Find(session), {zoom})).profile));
  CHECK((top.total == 7 && top.exact && top.quality.notes.empty()));
}

TEST_CASE_METHOD(RefineTest, "a refinement waits for its run to finish and its agent to return") {
  const int64_t cut = Request("main").cut;
  CHECK(Orders().empty());
  CHECK(Progress(cut).reason == "its run has not finished");
  agent->Finish(session, 1);
  CHECK(Orders().size() == 1);

  agent.reset();
  CHECK(Progress(cut).reason == "the agent is offline");
  agent.emplace(*this, "a");
  CHECK(Progress(cut).state == "unsupported");
  agent.emplace(*this, "a", AgentLabels(), kAble);
  CHECK(Orders().size() == 1);
  agent->Say(link::RefineReport{session.record.id, static_cast<uint32_t>(cut), 0, "evicted"});
  const RefinedRun run = Progress(cut);
  CHECK((run.ended() && !run.complete() && run.windows == 1 && run.refined == 0));
  CHECK(run.reason == "evicted");
}

TEST_CASE_METHOD(RefineTest,
                 "only a cut that was asked for, and fits the agent's window, is kept") {
  agent->Finish(session, 1);
  const int64_t cut = Request("main;f").cut;
  const ScriptedAgent stranger(*this, "b", {}, kAble);
  CHECK(stranger.Upload(Refined(cut, of_f)).state == State::kRejected);
  stranger.Say(link::RefineReport{session.record.id, static_cast<uint32_t>(cut), 1});
  CHECK(agent->Upload(Refined(cut + 1, of_f)).state == State::kRejected);
  CHECK(agent->Upload(Refined(cut, of_f, 1)).state == State::kRejected);
  CHECK_THAT(agent->Upload(Refined(cut, ProfileOf({{"f", 50}}))).reason, Has("contradict"));
  CHECK_THAT(agent->Upload(Refined(cut, whole)).reason, Has("outside its call site"));
  CHECK(Progress(cut).state == "pending");
  CHECK(Merged().TruncatedWeight() == 9);
}

TEST_CASE_METHOD(RefineTest, "a request that cannot work, or one too many, says why") {
  const auto refusal = [&](const std::string& call_site, int64_t nodes) {
    const auto made = RequestRefinement(*store, session, call_site, nodes, WallNow());
    return made ? "accepted" : made.error().message;
  };
  CHECK_THAT(refusal("a;;b", 9), Has("invalid call site"));
  CHECK_THAT(refusal("a;[other]", 9), Has("the function above it"));
  CHECK_THAT(refusal("a;b", 2), Has("from 3 to"));
  for (int64_t i = 0; i < kMaxRefinementsPerSession; ++i) Request("a", 2 + i);
  CHECK_THAT(refusal("b", 9), Has("32 refinements"));
  CHECK(refusal("a", 2) == "accepted");
}

}  // namespace
}  // namespace sonde
