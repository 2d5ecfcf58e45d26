#include "agent/scheduler/scheduler.h"

#include <deque>
#include <random>

#include "base/random.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;
using link::RunEnd;
using link::RunPhase;
using Sessions = std::vector<std::string>;
using State = link::Receipt::State;

// The real scheduler and spool, in virtual time, with a controller that follows link_message.h.
struct World : SchedulerEffects {
  World() { Restart("boot"); }

  void Restart(const std::string& boot_id) {
    chunks.clear();
    scheduler =
        std::make_unique<Scheduler>(SchedulerOptions{policy, ++epoch, boot_id}, spool, *this);
  }

  void Send(const link::Message& message) override {
    if (const auto* chunk = std::get_if<link::Chunk>(&message)) {
      bytes_sent += chunk->bytes.size();
      return chunks.push_back(*chunk);
    }
    const auto& report = std::get<link::RunReport>(message);
    reports[report.session] = report;
  }

  Result<std::string> StartRecording(const link::RunOrder& order, RecordingOptions asked) override {
    if (order.sampler == "broken") return Fail("missing CAP_BPF");
    started.push_back(order.session);
    options = std::move(asked);
    return "bpf";
  }

  void StopRecording(const std::string& session) override { stopped.push_back(session); }

  std::optional<BootTime> Advance(Duration by = {}) { return scheduler->Advance(now += by); }

  void Want(const std::vector<link::RunOrder>& runs) {
    scheduler->OnWanted({runs});
    Advance();
  }

  void Record(const std::string& session, const std::string& cut) {
    scheduler->OnWindow(session, EncodedWindow{.tree = cut, .cut = cut});
    Advance();
  }

  void End(const std::string& session, RecordingEnd::Reason reason = {}) {
    scheduler->OnEnd(session, RecordingEnd{reason, true});
    Advance();
  }

  void Disconnect() {
    chunks.clear();
    scheduler->OnDisconnected();
    Advance();
  }

  // The controller takes the next chunk.
  link::Receipt Take() {
    REQUIRE(chunks.size() == 1);
    const link::Chunk chunk = chunks.front();
    chunks.pop_front();
    REQUIRE(chunk.bytes.size() <= link::kChunkBytes);
    if (!committed.contains(chunk.id)) {
      std::string& held = partial[chunk.id];
      if (chunk.offset == held.size()) held += chunk.bytes;
      if (held.size() < chunk.size) return {chunk.id, State::kPartial, held.size()};
      committed[chunk.id] = std::exchange(held, {});
    }
    return {chunk.id, State::kCommitted};
  }

  void Answer(const link::Receipt& receipt) {
    scheduler->OnReceipt(receipt);
    Advance();
  }

  void Drain() {
    while (!chunks.empty()) Answer(Take());
  }

  std::vector<std::string> Committed() const {
    std::vector<std::string> cuts;
    cuts.reserve(committed.size());
    for (const auto& [id, cut] : committed) cuts.push_back(cut);
    return cuts;
  }

  Policy policy;
  Spool spool = Must(Spool::Open(":memory:", 4 << 20));
  uint64_t epoch = 0;
  BootTime now{1h};
  std::unique_ptr<Scheduler> scheduler;

  Sessions started;
  Sessions stopped;
  RecordingOptions options;
  std::deque<link::Chunk> chunks;
  size_t bytes_sent = 0;
  std::map<std::string, link::RunReport> reports;
  std::map<link::UploadId, std::string> partial;
  std::map<link::UploadId, std::string> committed;
};

TEST_CASE_METHOD(World, "a run is finished only once each of its windows is acknowledged") {
  Want({{.session = "a", .target = "name", .target_value = "nginx", .stacks = "user", .hz = 49}});
  CHECK(options.target.kind == Target::Kind::kName);
  CHECK(options.target.text == "nginx");
  CHECK(options.stacks == Stacks::kUser);
  CHECK(options.hz == 49);
  CHECK(reports["a"] == link::RunReport{.session = "a", .sampler = "bpf", .epoch = epoch});
  Record("a", "one");
  Record("a", "two");
  End("a");
  Answer(Take());
  CHECK(reports["a"].phase == RunPhase::kUploading);
  CHECK_FALSE(scheduler->idle());
  Answer(Take());
  CHECK(reports["a"] ==
        link::RunReport{
            "a", RunPhase::kFinished, RunEnd::kDuration, "", "bpf", true, 2, "", {}, epoch});
  CHECK(Committed() == Sessions{"one", "two"});
  CHECK(scheduler->idle());
  CHECK_FALSE(Advance().has_value());
}

TEST_CASE_METHOD(World, "a run is never started twice") {
  Want({{.session = "a"}});
  Disconnect();
  Want({{.session = "a"}});
  End("a");
  Want({});
  Want({{.session = "a"}});
  Restart("boot");
  reports.clear();
  Want({{.session = "a"}, {.session = "forgotten", .started = true}});
  CHECK(started == Sessions{"a"});
  CHECK(reports["a"].end == RunEnd::kDuration);
  CHECK(reports["forgotten"].end == RunEnd::kFailed);
  CHECK_THAT(reports["forgotten"].reason, Has("no record") && Has("copy of its identity"));
}

TEST_CASE_METHOD(World, "a cancelled or unlisted run is stopped, and its last window uploads") {
  Want({{.session = "a"}, {.session = "b"}, {.session = "c"}});
  Want(
      {{.session = "a", .cancelled = true}, {.session = "c"}, {.session = "d", .cancelled = true}});
  CHECK(started == Sessions{"a", "b", "c"});
  CHECK(stopped == Sessions{"a", "b"});
  Record("a", "partial");
  End("a", RecordingEnd::Reason::kStopped);
  Drain();
  CHECK(Committed() == Sessions{"partial"});
  for (const char* session : {"a", "d"}) {
    CHECK(reports[session].end == RunEnd::kCancelled);
    CHECK(reports[session].phase == RunPhase::kFinished);
  }
  CHECK(reports["c"].phase == RunPhase::kRecording);
}

TEST_CASE_METHOD(World, "a controller that has forgotten a running run is told of it and its end") {
  Want({{.session = "a"}});
  const BootTime began = now;
  Disconnect();
  Advance(3s);
  Want({});
  Record("a", "partial");
  End("a", RecordingEnd::Reason::kStopped);
  Drain();
  CHECK(reports["a"].phase == RunPhase::kFinished);
  CHECK(reports["a"].origin.value_or(link::Origin()).at == began);
}

TEST_CASE_METHOD(World, "a recording that outlives its deadline is stopped, with no controller") {
  Want({{.session = "a", .duration = 20h}});
  Disconnect();
  const BootTime limit = now + 20h + Scheduler::kGrace;
  CHECK(Advance(20h) == limit);
  CHECK(stopped.empty());
  CHECK_FALSE(Advance(Scheduler::kGrace).has_value());
  CHECK(stopped == Sessions{"a"});
  End("a", RecordingEnd::Reason::kStopped);
  Want({{.session = "a"}});
  CHECK(reports["a"].end == RunEnd::kDuration);
}

TEST_CASE_METHOD(World, "an interrupted run ends with the reason, and its windows upload") {
  const auto [boot, clean, reason] =
      GENERATE(table<std::string, bool, std::string>({{"boot", false, "the agent restarted"},
                                                      {"another", false, "the host rebooted"},
                                                      {"boot", true, "the agent was stopped"}}));
  Want({{.session = "a"}});
  Record("a", "before");
  if (clean) {
    scheduler->Shutdown();
    Want({{.session = "a"}, {.session = "too late"}});
    CHECK(stopped == Sessions{"a"});
    End("a", RecordingEnd::Reason::kStopped);
  }
  Restart(boot);
  Want({{.session = "a", .started = true}});
  CHECK(chunks.at(0).boot_id == "boot");
  Drain();
  CHECK(started == Sessions{"a"});
  CHECK(Committed() == Sessions{"before"});
  CHECK(reports["a"].phase == RunPhase::kFinished);
  CHECK(reports["a"].end == RunEnd::kInterrupted);
  CHECK(reports["a"].reason == reason);
}

TEST_CASE_METHOD(World, "what the policy forbids or the sampler cannot do fails with the reason") {
  policy = {.kinds = {"cpu"}, .max_hz = 100, .max_duration = 1min, .max_runs = 1};
  Restart("boot");
  // Each is named for what its reason must mention.
  const std::vector<link::RunOrder> refused = {
      {.session = "--kinds", .kind = "wall"},
      {.session = "event probes", .event = "tracepoint:a:b"},
      {.session = "--max-hz", .hz = 101},
      {.session = "--max-duration", .duration = 61s},
      {.session = "rate", .hz = 0},
      {.session = "duration", .duration = -1s},
      {.session = "nodes", .upload_nodes = 0},
      {.session = "pid", .target = "pid", .target_value = "-1"},
      {.session = "name", .target = "name"},
      {.session = "target", .target = "galaxy"},
      {.session = "stacks", .stacks = "sideways"},
      {.session = "CAP_BPF", .sampler = "broken"}};
  Want(refused);
  Want({{.session = "allowed", .hz = 100, .duration = 1min}, {.session = "--max-runs"}});
  CHECK(started == Sessions{"allowed"});
  reports.erase("allowed");
  CHECK(reports.size() == refused.size() + 1);
  for (const auto& [session, report] : reports) {
    CHECK(report.end == RunEnd::kFailed);
    CHECK(report.phase == RunPhase::kFinished);
    CHECK_THAT(report.reason, Has(session));
  }
}

TEST_CASE_METHOD(World, "an upload resumes where the controller has got to") {
  const std::string cut = RandomBytes(10 * link::kChunkBytes);
  Want({{.session = "a"}});
  Record("a", cut);
  for (int i = 0; i < 6; ++i) Answer(Take());
  Restart("boot");
  bytes_sent = 0;
  Want({{.session = "a"}});
  Drain();
  CHECK((Committed() == Sessions{cut}));
  CHECK(bytes_sent == 5 * link::kChunkBytes);  // The four that were left, and one to find that out.
}

TEST_CASE_METHOD(World, "a missing receipt is asked for, and a stuck controller is not flooded") {
  Want({{.session = "a"}});
  Record("a", "one");
  for (int sent = 0; !chunks.empty(); ++sent) {
    REQUIRE(sent < 10);
    const link::UploadId id = chunks.front().id;
    chunks.clear();
    Answer({id, State::kPartial, 0});
  }
  Advance(Uploader::kPatience);
  CHECK(chunks.at(0).bytes.empty());
  Drain();
  CHECK(Committed() == Sessions{"one"});
}

TEST_CASE_METHOD(World, "a link so slow that receipts are overdue carries each byte once") {
  const std::string cut = RandomBytes(5 * link::kChunkBytes);
  Want({{.session = "a"}});
  Record("a", cut);
  while (committed.empty()) {
    const link::Receipt late = Take();
    Advance(Uploader::kPatience);
    const link::Receipt asked_for = Take();
    Answer(late);
    Answer(asked_for);
  }
  CHECK((Committed() == Sessions{cut}));
  CHECK(bytes_sent == cut.size());
}

TEST_CASE_METHOD(World, "acknowledged windows are sent again only if the controller lost them") {
  Want({{.session = "a"}});
  for (const char* cut : {"one", "two", "three"}) Record("a", cut);
  Drain();
  Disconnect();
  bytes_sent = 0;
  Want({{.session = "a"}});
  Drain();
  CHECK(bytes_sent == 0);

  Disconnect();
  End("a");
  committed.erase(++committed.begin(), committed.end());
  Want({{.session = "a"}});
  CHECK(reports["a"].phase == RunPhase::kUploading);
  Drain();
  CHECK(Committed() == Sessions{"one", "two", "three"});
  CHECK(reports["a"].phase == RunPhase::kFinished);
}

TEST_CASE_METHOD(World, "a lost window is counted and explained, and the run still finishes") {
  Want({{.session = "a"}});
  std::string why;
  SECTION("when the controller rejects it") {
    Record("a", "one");
    const link::UploadId id = chunks.at(0).id;
    chunks.clear();
    Answer({id, State::kRejected, 0, why = "not a profile"});
  }
  SECTION("when it cannot be encoded") {
    scheduler->OnWindow("a", Error{.message = why = "too large"});
  }
  SECTION("when the quota evicts it") {
    Disconnect();
    for (int i = 0; i < 10; ++i) Record("a", RandomBytes(500'000));
    Want({{.session = "a"}});
    why = "the spool was full";
  }
  End("a");
  Drain();
  CHECK(reports["a"].phase == RunPhase::kFinished);
  CHECK(reports["a"].windows > committed.size());
  CHECK_THAT(reports["a"].loss, Has(why));
}

TEST_CASE_METHOD(World, "every window arrives once through cuts, lost receipts and restarts") {
  std::mt19937 random(GENERATE(range(0, 10)));
  std::vector<link::RunOrder> wanted = {{.session = "0", .duration = 24h}};
  std::vector<std::string> recorded;
  Want(wanted);
  for (int step = 0; step < 200; ++step) {
    const unsigned dice = random() % 20;
    if (dice < 4) {
      recorded.push_back(std::to_string(step) + std::string(random() % 150'000, 'x'));
      Record(wanted.back().session, recorded.back());
    } else if (dice == 4) {
      Restart("boot");
      wanted.push_back({.session = std::to_string(wanted.size()), .duration = 24h});
      Want(wanted);
    } else if (dice == 5) {
      Disconnect();
      Want(wanted);
    } else if (!chunks.empty()) {
      const link::Receipt receipt = Take();
      if (dice == 6) Advance(Uploader::kPatience);
      if (dice != 6) Answer(receipt);
    }
  }
  End(wanted.back().session);
  Advance(chunks.empty() ? Uploader::kPatience : 0s);
  Drain();
  CHECK((Committed() == recorded));
  CHECK(started.size() == wanted.size());
  for (const auto& order : wanted) CHECK(reports[order.session].phase == RunPhase::kFinished);
}

}  // namespace
}  // namespace sonde
