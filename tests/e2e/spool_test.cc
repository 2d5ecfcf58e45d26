// A real agent's spool under kills, damage and a full disk, and carried to a controller by file.

#include "agent/spool/spool.h"

#include <sched.h>
#include <sys/mount.h>

#include <boost/json/serialize.hpp>
#include <filesystem>
#include <fstream>

#include "base/file.h"
#include "base/random.h"
#include "base/sqlite.h"
#include "base/text.h"
#include "net/token.h"
#include "profile/builder.h"
#include "profile/encoding.h"
#include "tests/e2e/fleet.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

namespace fs = std::filesystem;

const Arguments kSmall = {"--window", "100ms", "--spool-mib", "1", "--label", "site=mine"};

Arguments With(Arguments options) {
  options.insert(options.end(), kSmall.begin(), kSmall.end());
  return options;
}

class SpoolTest : public Fleet {
 protected:
  // Returns once the controller has a window. It lasts until the target ends.
  std::string StartRun() {
    target_ = std::make_unique<Subprocess>(Arguments{Workload("split"), "600"});
    std::string id = StartSession(
        fmt::format(R"({{"target": {{"pid": {}}}, "duration": "10m"}})", target_->pid()));
    REQUIRE(WaitUntil([&] { return Windows(id, "committed") > 0; }));
    return id;
  }

  int64_t Windows(const std::string& id, const std::string& which) const {
    return IntegerAt(Get("/sessions/" + id), "/runs/0/windows/" + which);
  }

  int64_t Ask(const std::string& sql) const {
    return Must(Must(Database::Open(data_ + "/spool.db")).QueryInteger(sql));
  }

  void AwaitPending(int64_t windows) const {
    REQUIRE(
        WaitUntil([&] { return Ask("SELECT count(*) FROM windows WHERE state = 0") >= windows; }));
  }

  void AwaitAcknowledged() const {
    REQUIRE(WaitUntil([&] { return Ask("SELECT count(*) FROM windows WHERE state != 1") == 0; }));
  }

  void EndRun() {
    target_.reset();
    REQUIRE(WaitUntil([&] { return Ask("SELECT count(*) FROM runs WHERE recording") == 0; }));
  }

  // The controller has each window of the spool once.
  void CheckDelivered(const std::string& id) const {
    WaitForSession(id);
    Database spool = Must(Database::Open(data_ + "/spool.db"));
    Statement row = Must(spool.Query(
        "SELECT cut FROM windows JOIN profiles ON window_id = id WHERE session = ?", id));
    int64_t windows = 0;
    int64_t total = 0;
    for (; Must(row.Step()); ++windows)
      total += Must(DecodeProfile(row.Text(0), kMaxUploadBytes)).Total();
    CHECK(windows > 0);
    CHECK(Windows(id, "recorded") == windows);
    CHECK(Windows(id, "committed") == windows);
    CHECK(IntegerAt(Get("/sessions/" + id + "/top"), "/total") == total);
  }

  bool AgentShows(const std::string& text) const {
    return WaitUntil(
        [&] { return boost::json::serialize(Get("/agents")).find(text) != std::string::npos; });
  }

  Outcome Export(const std::string& path) const {
    return Sonde({"spool", "export", "--data", data_, "-o", path});
  }

  const std::string data_ = agent_data("a");
  const std::string bundle_ = directory() / "a.bundle";
  std::unique_ptr<Subprocess> target_;
};

// A tmpfs that only this process and its later children see.
class SmallDisk {
 public:
  SmallDisk(std::string path, const std::string& size) : path_(std::move(path)) {
    fs::create_directories(path_);
    mounted_ = unshare(CLONE_NEWNS) == 0 &&
               mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
               mount("tmpfs", path_.c_str(), "tmpfs", 0, ("size=" + size).c_str()) == 0;
  }
  ~SmallDisk() {
    if (mounted_) umount2(path_.c_str(), MNT_DETACH);
  }

  bool mounted() const { return mounted_; }
  void Fill() const { std::ofstream(path_ + "/filler") << std::string(8 << 20, 'x'); }
  void Free() const { fs::remove(path_ + "/filler"); }

 private:
  std::string path_;
  bool mounted_;
};

TEST_CASE_METHOD(SpoolTest, "an agent that is killed while it writes loses no committed window") {
  SKIP_WITHOUT_BPF();
  StartAgent("a", kSmall);
  const std::string id = StartRun();
  KillController();
  AwaitPending(3);
  KillAgent("a");
  // As if the next commit had been torn.
  std::ofstream(data_ + "/spool.db-wal", std::ios::app) << std::string(3000, '\x5a');
  StartController();
  StartAgent("a", kSmall);
  CheckDelivered(id);
  CHECK(Windows(id, "committed") >= 4);
  CHECK_FALSE(fs::exists(data_ + "/spool.db.damaged"));
}

TEST_CASE_METHOD(SpoolTest, "damage found offline is set aside, and reported after more restarts") {
  SKIP_WITHOUT_BPF();
  StartAgent("a", kSmall);
  const std::string id = StartRun();
  KillController();
  StopAgent("a");
  Must(WriteFileAtomically(data_ + "/spool.db", std::string(20'000, 'x')));
  CHECK_THAT(Export(bundle_).err, Has("damaged"));
  const Subprocess& offline = LaunchAgent("a", {kSmall});
  REQUIRE(WaitUntil([&] { return offline.Err().find("damaged") != std::string::npos; }));
  StartController();
  StartAgent("a", kSmall);
  CHECK(AgentShows("spool.db.damaged"));
  CHECK(fs::file_size(data_ + "/spool.db.damaged") == 20'000);
  CHECK_THAT(TextAt(WaitForSession(id), "/runs/0/reason"), Has("spool was lost"));
  StartRun();
}

TEST_CASE_METHOD(SpoolTest, "on a full disk an agent reports its losses, starts, and recovers") {
  SKIP_WITHOUT_BPF();
  const SmallDisk disk(data_, "4m");
  if (!disk.mounted()) SKIP_TEST("needs the right to mount in a namespace");
  StartAgent("a", kSmall);
  const std::string id = StartRun();
  disk.Fill();
  REQUIRE(WaitUntil([&] { return agent("a").Err().find("lost a window") != std::string::npos; }));
  target_.reset();
  CHECK_THAT(boost::json::serialize(WaitForSession(id)), Has("full"));
  CHECK(Windows(id, "recorded") > Windows(id, "committed"));

  StopAgent("a");
  disk.Fill();
  StartAgent("a", kSmall);
  CHECK(AgentShows("is full"));
  disk.Free();
  const std::string later = StartRun();
  // Not EndRun: the spool may not have been able to store the end of the first run yet.
  target_.reset();
  CheckDelivered(later);
}

TEST_CASE_METHOD(SpoolTest, "windows that reach the age limit offline are reported as lost") {
  SKIP_WITHOUT_BPF();
  StartAgent("a", kSmall);
  const std::string id = StartRun();
  KillController();
  AwaitPending(3);
  EndRun();
  StopAgent("a");
  const int64_t pending = Ask("SELECT count(*) FROM windows WHERE state = 0");
  LaunchAgent("a", {With({"--spool-age", "1s"})});
  REQUIRE(WaitUntil([&] { return Ask("SELECT count(*) FROM windows") == 0; }));
  const std::string notice = fmt::format("windows lost: {}: ", pending);
  CHECK_THAT(Sonde({"spool", "status", "--data", data_}).out, Has(notice));
  StartController();
  StartAgent("a", kSmall);
  CHECK_THAT(boost::json::serialize(WaitForSession(id)), Has("--spool-age"));
  CHECK(AgentShows(notice));
}

TEST_CASE_METHOD(SpoolTest, "a spent budget holds uploads across a restart, but not a cancel") {
  SKIP_WITHOUT_BPF();
  const Arguments options = With({"--daily-bytes", "12KiB"});
  StartAgent("a", options);
  const std::string id = StartRun();
  REQUIRE(AgentShows(R"("sent_today":12288)"));
  CHECK(Sonde({"session", "cancel", id}).code == 0);
  REQUIRE(WaitUntil([&] { return Ask("SELECT count(*) FROM runs WHERE recording") == 0; }));
  StopAgent("a");
  const int64_t committed = Windows(id, "committed");
  StartAgent("a", options);
  CHECK(Call({.path = "/agents/" + TextAt(Get("/agents"), "/agents/0/id") + "/processes"}).status ==
        200);
  CHECK(Windows(id, "committed") == committed);
  StartAgent("a", kSmall);
  // A cancelled session ends when its agent goes offline, and takes its windows even so.
  AwaitAcknowledged();
  CheckDelivered(id);
}

TEST_CASE_METHOD(SpoolTest, "a window counts once, however it is imported and uploaded") {
  SKIP_WITHOUT_BPF();
  StartAgent("a", kSmall);
  const std::string id = StartRun();
  KillController();
  AwaitPending(3);
  const std::string early = directory() / "early.bundle";
  CHECK_THAT(Export(early).err, Has("have not ended: 1"));
  AwaitPending(6);
  EndRun();
  StopAgent("a");
  REQUIRE(Export(bundle_).code == 0);
  const std::string identity = Must(ReadFile(data_ + "/identity"));
  const std::string secret = Must(ParseToken(Split(identity, '\n').at(1))).secret;
  CHECK(Must(ReadFile(bundle_)).find(secret) == std::string::npos);

  StartController();
  for (const std::string& bundle : {early, bundle_}) {
    const Outcome imported = Sonde({"spool", "import", bundle});
    INFO(imported.err);
    CHECK(imported.out == id + "\n");
  }
  CheckDelivered(id);
  CHECK_THAT(Sonde({"spool", "import", bundle_}).err, Has(": 0 new"));
  StartAgent("a", kSmall);
  AwaitAcknowledged();
  CheckDelivered(id);
}

TEST_CASE_METHOD(SpoolTest, "a device that never enrolled is the same agent when it connects") {
  KillController();
  LaunchAgent("a", {kSmall});
  REQUIRE(WaitUntil([&] { return fs::exists(data_ + "/description"); }));
  REQUIRE(Export(bundle_).code == 0);
  KillAgent("a");
  StartController();

  const std::string whole = Must(ReadFile(bundle_));
  const Outcome truncated =
      Sonde({"spool", "import", directory().Write("short", whole.substr(0, whole.size() - 1))});
  CHECK(truncated.code == 1);
  CHECK_THAT(truncated.err, Has("truncated"));
  CHECK(Get("/agents").at("agents").as_array().empty());

  CHECK(Sonde({"spool", "import", bundle_}).code == 0);
  CHECK(TextAt(Get("/agents"), "/agents/0/name") == "a");
  CHECK(TextAt(Get("/agents"), "/agents/0/labels/site") == "mine");
  StartAgent("a", kSmall);
  CHECK(Get("/agents").at("agents").as_array().size() == 1);
}

TEST_CASE_METHOD(SpoolTest, "an export that cannot be written leaves things as they were") {
  CHECK_THAT(Export(bundle_).err, Has("has no spool"));
  StartAgent("a", kSmall);
  CHECK(Export(data_ + "/spool.db").code == 2);
  const SmallDisk disk(directory() / "stick", "64k");
  if (!disk.mounted()) SKIP_TEST("needs the right to mount in a namespace");
  const std::string earlier = directory().Write("stick/a.bundle", "earlier");
  disk.Fill();
  CHECK_THAT(Export(earlier).err, Has("No space"));
  CHECK(Must(ReadFile(earlier)) == "earlier");
  CHECK(std::distance(fs::directory_iterator(directory() / "stick"), {}) == 2);
}

TEST_CASE_METHOD(SpoolTest, "acknowledged windows are exported only on request") {
  SKIP_WITHOUT_BPF();
  StartAgent("a", kSmall);
  StartRun();
  EndRun();
  AwaitAcknowledged();
  CHECK_THAT(Export(bundle_).err, Has("windows: 0"));
  REQUIRE(Sonde({"spool", "export", "--all", "--data", data_, "-o", bundle_}).code == 0);
  CHECK_THAT(Sonde({"spool", "import", bundle_}).err,
             Has(fmt::format("0 new, {} already there", Ask("SELECT count(*) FROM windows"))));
}

TEST_CASE_METHOD(SpoolTest, "exported windows that the spool drops are not called lost") {
  SKIP_WITHOUT_BPF();
  StartAgent("a", kSmall);
  StartRun();
  KillController();
  AwaitPending(3);
  EndRun();
  StopAgent("a");
  REQUIRE(Export(bundle_).code == 0);
  LaunchAgent("a", {With({"--spool-age", "1s"})});
  REQUIRE(WaitUntil([&] { return Ask("SELECT count(*) FROM windows") == 0; }));
  CHECK_THAT(Sonde({"spool", "status", "--data", data_}).out,
             Has("dropped after export") && !Has("lost"));
}

TEST_CASE_METHOD(SpoolTest, "a window that is larger than a batch is imported in pieces") {
  StartAgent("a", kSmall);
  StopAgent("a");
  ProfileBuilder builder;
  const int64_t values[] = {1'000'000, 1'000'000};
  for (int i = 0; i < 4000; ++i) {
    const FrameId stack[] = {builder.InternFrame({.name = ToHex(RandomBytes(200))})};
    builder.AddStack(stack, builder.InternLabels({}), std::span(values, CpuValueTypes().size()));
  }
  const std::string cut = Must(EncodeProfile(std::move(builder).Finish()));
  REQUIRE(cut.size() > 512 << 10);
  StoredRun run{.order = {.session = "0123456789abcdef"}, .boot_id = BootId()};
  run.report = {
      .session = run.order.session, .end = link::RunEnd::kDuration, .matched = true, .windows = 1};
  run.origin = {.order = run.order, .plan_name = "large", .kind = "schedule"};
  run.origin->boot_id = run.boot_id;
  run.origin->at = BootNow();
  run.origin->wall_at = WallNow();
  Must(Must(Spool::Open(data_ + "/spool.db", kDefaultSpoolBytes))
           .AddWindow(run, {1, 1}, {run.origin->at, BootNow(), WallNow(), cut, cut}));
  REQUIRE(Export(bundle_).code == 0);
  CHECK_THAT(Sonde({"spool", "import", bundle_}).err, Has(": 1 new"));
  CheckDelivered(run.order.session);
}

}  // namespace
}  // namespace sonde
