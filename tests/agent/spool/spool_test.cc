#include "agent/spool/spool.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "agent/spool/export_mark.h"
#include "agent/spool/folder_lock.h"
#include "base/file.h"
#include "base/random.h"
#include "tests/support/files.h"
#include "tests/support/subprocess.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kQuota = 2 << 20;

struct SpoolFixture {
  SpoolFixture() { Reopen(); }

  void Reopen() {
    spool.reset();
    spool = std::make_unique<Spool>(Must(Spool::Open(path, kQuota)));
  }

  Status Add(uint64_t sequence, const std::string& tree, const std::string& cut = "cut") {
    ++run.report.windows;
    return spool->AddWindow(run, {1, sequence},
                            {BootTime(1s), BootTime(2s), WallTime(3s), tree, cut});
  }

  bool Holds(uint64_t sequence) const { return spool->ReadTree({1, sequence}).ok(); }

  int64_t BytesOnDisk() const {
    int64_t total = 0;
    for (const char* ending : {"", "-wal", "-shm", ".damaged", ".damaged-wal"}) {
      struct stat file {};
      if (stat((path + ending).c_str(), &file) == 0) total += file.st_size;
    }
    return total;
  }

  // All but the first page, which names the tables.
  void Scribble() const {
    const UniqueFd fd(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    const std::string noise(lseek(fd.get(), 0, SEEK_END) - 4096, '\x7f');
    REQUIRE(pwrite(fd.get(), noise.data(), noise.size(), 4096) == std::ssize(noise));
  }

  TemporaryDirectory directory;
  std::string path = directory / "spool.db";
  StoredRun run{{.session = "s'; --", .hz = 49}, "boot", {.session = "s'; --"}};
  std::unique_ptr<Spool> spool;
};

TEST_CASE_METHOD(SpoolFixture, "runs and windows are there after reopening") {
  Must(Add(1, "whole tree"));
  Must(Add(2, "same", "same"));
  Reopen();
  const std::vector<StoredRun> recording = Must(spool->RecordingRuns());
  REQUIRE(recording.size() == 1);
  CHECK(recording[0].order == run.order);
  CHECK(recording[0].report.windows == 2);
  CHECK(Must(spool->ReadTree({1, 1})).bytes == "whole tree");
  CHECK(Must(spool->ReadTree({1, 2})).bytes == "same");
  CHECK(Must(spool->OldestPending()).value() == link::Chunk{{1, 1},
                                                            "s'; --",
                                                            "boot",
                                                            BootTime(1s),
                                                            BootTime(2s),
                                                            WallTime(3s),
                                                            3,
                                                            0,
                                                            "cut",
                                                            link::Origin{.order = run.order,
                                                                         .boot_id = "boot",
                                                                         .at = BootTime(1s),
                                                                         .wall_at = WallTime(3s)}});
  CHECK(spool->TakeLosses().empty());
}

TEST_CASE_METHOD(SpoolFixture, "a settled window is kept, and is pending again only on request") {
  Must(Add(1, "a"));
  Must(Add(2, "b"));
  CHECK(Must(spool->MarkRejected({1, 1}, {run.order.session, "bad"})));
  Must(spool->MarkCommitted({1, 2}));
  CHECK_FALSE(Must(spool->HasPending(run.order.session)));
  CHECK(Holds(2));
  Must(spool->DoubtCommitted());
  CHECK(Must(spool->OldestPending()).value().id.sequence == 2);
}

TEST_CASE_METHOD(SpoolFixture, "the quota evicts acknowledged windows first, which is no loss") {
  for (uint64_t sequence = 1; sequence <= 60; ++sequence) {
    Must(Add(sequence, RandomBytes(100'000)));
    if (sequence > 3) Must(spool->MarkCommitted({1, sequence}));
    REQUIRE(BytesOnDisk() <= kQuota);
  }
  CHECK((Holds(1) && Holds(2) && Holds(3) && Holds(59) && Holds(60)));
  CHECK_FALSE(Holds(4));
  CHECK(spool->TakeLosses().empty());
}

TEST_CASE_METHOD(SpoolFixture, "every window evicted before its upload is reported") {
  for (uint64_t sequence = 1; sequence <= 40; ++sequence) {
    Must(Add(sequence, RandomBytes(100'000)));
    REQUIRE(BytesOnDisk() <= kQuota);
  }
  const uint64_t oldest = Must(spool->OldestPending()).value().id.sequence;
  CHECK(oldest > 20);  // No more than 20 of that size fit.
  CHECK(spool->TakeLosses().size() == oldest - 1);
  Reopen();
  CHECK_THAT(Must(spool->FindRun(run.order.session)).value().report.loss, Has("spool was full"));
  CHECK_THAT(spool->Notices().at(0),
             Has(fmt::format("windows lost: {}: the spool was full", oldest - 1)));
}

TEST_CASE_METHOD(SpoolFixture, "a window too large for the quota evicts nothing") {
  Must(Add(1, "small"));
  Must(Add(2, RandomBytes(kQuota)));
  CHECK(Must(spool->ReadTree({1, 2})).bytes == "cut");
  CHECK_THAT(MustFail(Add(3, "", RandomBytes(kQuota))), Has("does not fit"));
  CHECK(Holds(1));
}

TEST_CASE_METHOD(SpoolFixture, "a damaged spool is set aside and reported") {
  for (uint64_t sequence = 1; sequence <= 10; ++sequence) Must(Add(sequence, RandomBytes(100'000)));
  SECTION("when it is not a database") {
    spool.reset();
    directory.Write("spool.db", std::string(5000, 'x'));
    Reopen();
  }
  SECTION("when its pages are overwritten") {
    spool.reset();
    Scribble();
    Reopen();
  }
  SECTION("when it happens during use") {
    Scribble();
    CHECK_FALSE(Holds(1));
  }
  const std::vector<Spool::Loss> losses = spool->TakeLosses();
  REQUIRE(losses.size() == 1);
  CHECK(losses[0].session.empty());
  CHECK_THAT(losses[0].reason, Has("damaged") && Has(path + ".damaged"));
  CHECK_FALSE(Must(ReadFile(path + ".damaged")).empty());
  Must(Add(11, "after"));
  CHECK(Must(spool->OldestPending()).value().id.sequence == 11);
  Reopen();
  CHECK(spool->Notices() == std::vector{losses[0].reason});
  for (uint64_t sequence = 12; sequence <= 40; ++sequence) {
    Must(Add(sequence, RandomBytes(100'000)));
    REQUIRE(BytesOnDisk() <= kQuota);
  }
}

TEST_CASE_METHOD(SpoolFixture, "on a full disk a window is refused, until one can make way") {
  spool.reset();
  if (unshare(CLONE_NEWNS) != 0 ||
      mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      mount("tmpfs", directory.path().c_str(), "tmpfs", 0, "size=800k") != 0) {
    SKIP_TEST("needs the right to mount in a namespace");
  }
  Reopen();
  uint64_t stored = 0;
  while (stored < 20 && Add(stored + 1, RandomBytes(100'000)).ok()) ++stored;
  CHECK_THAT(MustFail(Add(98, RandomBytes(100'000))), Has("full"));
  CHECK(stored > 0);
  for (uint64_t sequence = 1; sequence <= stored; ++sequence) {
    CHECK(Holds(sequence));
    Must(spool->MarkCommitted({1, sequence}));
  }
  Must(Add(99, RandomBytes(100'000)));
  spool.reset();
  umount(directory.path().c_str());
}

TEST_CASE_METHOD(SpoolFixture, "a spool from a later release is refused and left alone") {
  spool.reset();
  OutputOf({"sqlite3", path, "PRAGMA user_version = 1000"});
  CHECK_THAT(MustFail(Spool::Open(path, kQuota)), Has("upgrade Sonde"));
  CHECK(OutputOf({"sqlite3", path, "PRAGMA user_version"}) == "1000\n");
}

TEST_CASE("closed runs are forgotten first, and any other is counted") {
  constexpr int kKept = kQuota / 8192;
  Spool spool = Must(Spool::Open(":memory:", kQuota));
  const auto ended = [](const std::string& session, const std::string& kind, bool closed) {
    return StoredRun{{.session = session},
                     "boot",
                     {.end = link::RunEnd::kDuration, .windows = 2},
                     link::Origin{.kind = kind},
                     closed};
  };
  Must(spool.PutRun({{.session = "recording"}}));
  Must(spool.PutRun(ended("ordered", "", false)));
  Must(spool.AddWindow(ended("with a window", "", true), {1, 1}, {.cut = "cut"}));
  for (int i = 0; i < kKept + 2; ++i)
    Must(spool.PutRun(ended(std::to_string(i), "schedule", false)));
  Must(spool.PutRun(ended("closed", "schedule", true)));
  for (const char* gone : {"0", "2", "closed"}) CHECK_FALSE(Must(spool.FindRun(gone)).has_value());
  for (const char* kept : {"3", "ordered", "recording", "with a window"}) {
    CHECK(Must(spool.FindRun(kept)).has_value());
  }
  CHECK(Must(spool.OpenRuns(1)).at(0).order.session == "3");
  CHECK_THAT(spool.Notices().at(0), Has("runs forgotten: 3 (windows: 6)"));
}

TEST_CASE_METHOD(SpoolFixture, "age is running time, added up over restarts and boots") {
  spool->SetTime("boot", BootTime(2s));
  Must(Add(1, "acknowledged"));
  Must(Add(2, "pending"));
  Must(spool->MarkCommitted({1, 1}));
  Reopen();
  spool->SetTime("boot", BootTime(2s + 5h));
  Must(spool->StoreTime());
  Reopen();
  spool->SetTime("second boot", BootTime(3h));
  CHECK(Must(spool->Expire(10h)) == 2h);
  CHECK((Holds(1) && Holds(2)));
  spool->SetTime("second boot", BootTime(5h));
  CHECK_FALSE(Must(spool->Expire(10h)).has_value());
  CHECK_FALSE((Holds(1) || Holds(2)));
  CHECK(spool->TakeLosses().size() == 1);
  Reopen();
  CHECK_THAT(Must(spool->FindRun(run.order.session)).value().report.loss, Has("--spool-age"));

  // The notice waits for a controller, however long that takes.
  spool->SetTime("third boot", BootTime(1000h));
  Must(spool->Reconcile({}));
  CHECK_THAT(spool->Notices().at(0), Has("windows lost: 1: "));
  spool->SetTime("third boot", BootTime(1000h + std::chrono::days(8)));
  Must(spool->Reconcile({}));
  CHECK(spool->Notices().empty());
}

TEST_CASE_METHOD(SpoolFixture, "a run's origin and a state are stored together") {
  run.origin = link::Origin{.order = run.order, .plan = "p", .kind = "trigger", .cause = "hot"};
  const std::string value("a\0b", 3);
  Must(spool->PutRun(run, Spool::State{"plans", value}));
  Reopen();
  CHECK(Must(spool->FindState("plans")) == value);
  CHECK_FALSE(Must(spool->FindState("other")).has_value());
  CHECK(Must(spool->OpenRuns()).at(0).origin == run.origin);
  Must(spool->CloseRun(run.order.session));
  CHECK(Must(spool->OpenRuns()).empty());
}

TEST_CASE_METHOD(SpoolFixture, "a spool of format 1 opens whole") {
  spool.reset();
  path = directory / "old.db";
  {
    Database old = Must(Database::Open(path));
    Must(old.ExecuteScript(R"(
      PRAGMA application_id = 0x534e4453; PRAGMA user_version = 1;
      CREATE TABLE runs (id INTEGER PRIMARY KEY, session TEXT NOT NULL UNIQUE,
        boot_id TEXT NOT NULL, recording INTEGER NOT NULL, wanted BLOB NOT NULL,
        report BLOB NOT NULL);
      CREATE TABLE windows (id INTEGER PRIMARY KEY, epoch INTEGER NOT NULL,
        sequence INTEGER NOT NULL, session TEXT NOT NULL REFERENCES runs (session),
        boot_start INTEGER NOT NULL, boot_end INTEGER NOT NULL, wall_start INTEGER NOT NULL,
        state INTEGER NOT NULL DEFAULT 0, UNIQUE (epoch, sequence));
      CREATE INDEX windows_by_state ON windows (state);
      CREATE INDEX windows_by_run ON windows (session, state);
      CREATE TABLE profiles (window_id INTEGER PRIMARY KEY REFERENCES windows (id)
        ON DELETE CASCADE, cut BLOB NOT NULL, tree BLOB);)"));
    Must(old.Execute("INSERT INTO runs VALUES (1, 's', 'boot', 1, ?, ?)",
                     Blob{link::Encode(link::Wanted{{{.session = "s", .hz = 49}}})},
                     Blob{link::Encode(link::RunReport{.session = "s", .windows = 2})}));
    Must(old.ExecuteScript(R"(
      INSERT INTO windows VALUES (1, 7, 1, 's', 10, 20, 30, 1), (2, 7, 2, 's', 20, 30, 40, 0);
      INSERT INTO profiles VALUES (1, 'first', 'tree'), (2, 'second', NULL);)"));
  }
  CHECK_THAT(MustFail(Spool::Inspect(path)), Has("start this release's agent"));
  Reopen();
  spool->SetTime("boot", BootTime(1000h));
  CHECK(Must(spool->Expire(1h)) == 1h);
  CHECK(Must(spool->RecordingRuns()).at(0).report.windows == 2);
  CHECK(Must(spool->LastCommitted(0)).value().bytes == "first");
  CHECK(Must(spool->ReadTree({7, 1})).bytes == "tree");
  const link::Chunk pending = Must(spool->OldestPending()).value();
  CHECK(pending.bytes == "second");
  CHECK(pending.origin.value().order.hz == 49);
  CHECK(spool->Notices().empty());
}

TEST_CASE("a data folder has one agent at a time") {
  const TemporaryDirectory directory;
  UniqueFd first = Must(LockDataFolder(directory / "a/b"));
  CHECK_THAT(MustFail(LockDataFolder(directory / "a/b")), Has("another agent"));
  first.Reset();
  CHECK(LockDataFolder(directory / "a/b").ok());
}

TEST_CASE_METHOD(SpoolFixture, "evictions are counted apart if exported or in doubt") {
  for (uint64_t sequence = 1; sequence <= 6; ++sequence) Must(Add(sequence, "a"));
  Must(spool->MarkCommitted({1, 1}));
  Must(spool->DoubtCommitted());
  ExportMark mark;
  mark.Set(run.order.session, {1, 3});
  Must(mark.Write(path));
  Must(spool->Expire(0s));
  const std::vector<std::string> notices = spool->Notices();
  REQUIRE(notices.size() == 3);
  CHECK_THAT(notices[0], Has("windows perhaps lost: 1: ") && Has("restored"));
  CHECK_THAT(notices[1], Has("windows dropped after export: 2: "));
  CHECK_THAT(notices[2], Has("windows lost: 3: "));
}

}  // namespace
}  // namespace sonde
