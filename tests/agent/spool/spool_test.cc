#include "agent/spool/spool.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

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
    for (const char* ending : {"", "-wal", "-shm"}) {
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
  CHECK(Must(spool->ReadTree({1, 1})) == "whole tree");
  CHECK(Must(spool->ReadTree({1, 2})) == "same");
  CHECK(
      Must(spool->OldestPending()).value() ==
      link::Chunk{{1, 1}, "s'; --", "boot", BootTime(1s), BootTime(2s), WallTime(3s), 3, 0, "cut"});
  CHECK(spool->TakeLosses().empty());
}

TEST_CASE_METHOD(SpoolFixture, "a settled window is kept, and is pending again only on request") {
  Must(Add(1, "a"));
  Must(Add(2, "b"));
  Must(spool->MarkRejected({1, 1}));
  Must(spool->MarkCommitted({1, 2}));
  CHECK_FALSE(Must(spool->HasPending(run.order.session)));
  CHECK(Holds(2));
  Must(spool->Resend(run.order.session));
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
}

TEST_CASE_METHOD(SpoolFixture, "a window too large for the quota evicts nothing") {
  Must(Add(1, "small"));
  Must(Add(2, RandomBytes(kQuota)));
  CHECK(Must(spool->ReadTree({1, 2})) == "cut");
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

TEST_CASE("old runs are forgotten, unless they are recording or have windows") {
  Spool spool = Must(Spool::Open(":memory:", kQuota));
  const auto ended = [](const std::string& session) {
    return StoredRun{{.session = session}, "boot", {.end = link::RunEnd::kDuration}};
  };
  Must(spool.PutRun({{.session = "recording"}}));
  Must(spool.AddWindow(ended("with a window"), {1, 1}, {.cut = "cut"}));
  for (int i = 0; i < 1001; ++i) Must(spool.PutRun(ended(std::to_string(i))));
  CHECK_FALSE(Must(spool.FindRun("0")).has_value());
  for (const char* kept : {"1", "recording", "with a window"}) {
    CHECK(Must(spool.FindRun(kept)).has_value());
  }
}

TEST_CASE("a data folder has one agent at a time") {
  const TemporaryDirectory directory;
  UniqueFd first = Must(LockDataFolder(directory / "a/b"));
  CHECK_THAT(MustFail(LockDataFolder(directory / "a/b")), Has("another agent"));
  first.Reset();
  CHECK(LockDataFolder(directory / "a/b").ok());
}

}  // namespace
}  // namespace sonde
