#include <sys/stat.h>

#include <filesystem>

#include "base/file.h"
#include "tests/recording/recorded.h"
#include "tests/support/test.h"

#define SKIP_WITHOUT_ORDINARY_USER()                                       \
  do {                                                                     \
    if (geteuid() != 0) SKIP_TEST("needs root, to become another user");   \
    if (Must(ReadFile("/proc/sys/kernel/perf_event_paranoid")) != "2\n") { \
      SKIP_TEST("needs kernel.perf_event_paranoid at 2");                  \
    }                                                                      \
  } while (false)

namespace sonde {
namespace {

// Runs copies of the programs as a user without privileges, who may not reach the build folder.
class OrdinaryUser {
 public:
  OrdinaryUser() {
    chmod(directory_.path().c_str(), 0777);
    directory_.Copy(Program("sonde"), "sonde");
    directory_.Copy(Workload("split"), "split");
  }

  // `capabilities` are as setpriv takes them.
  Outcome Shell(const std::string& script, const std::string& capabilities = "-all") const {
    // A user of this test's own, as the kernel limits locked memory by user.
    const std::string id = std::to_string(5'000'000 + getpid());
    return Run({"setpriv", "--reuid", id, "--regid", id, "--clear-groups", "--inh-caps",
                capabilities, "--ambient-caps", capabilities, "sh", "-c", script},
               {.directory = directory_.path()});
  }

  Recorded Profile() const { return Recorded::FromBytes(Must(ReadFile(Path("profile.sonde")))); }
  std::string Path(std::string_view name) const { return directory_ / name; }

 private:
  TemporaryDirectory directory_;
};

bool IsInKernel(const RecordedStack& stack) { return stack.frames.back().ends_with("_[k]"); }

}  // namespace

TEST_CASE("An ordinary user with little lockable memory records with perf, and is told why") {
  SKIP_WITHOUT_ORDINARY_USER();
  const OrdinaryUser user;
  const Outcome outcome = user.Shell("ulimit -l 64; ./sonde record -- ./split 0.5");
  INFO(outcome.err);
  REQUIRE(outcome.code == 0);
  CHECK_THAT(outcome.err, Has("with perf") && Has("missing CAP_BPF") && Has("no kernel frames"));
  CHECK(user.Profile().Percent([](const auto& s) { return s.Passes({"_start", "main"}); }) > 90);
  CHECK_THAT(user.Shell("./sonde doctor").out, Has("will use the perf sampler"));
}

TEST_CASE("Time in the kernel that an ordinary user cannot sample is reported as missed") {
  SKIP_WITHOUT_ORDINARY_USER();
  const OrdinaryUser user;
  const Outcome outcome =
      user.Shell("./sonde record -- dd if=/dev/urandom of=/dev/null bs=1M count=200");
  const Recorded recorded = user.Profile();
  INFO(recorded.Describe());
  CHECK(recorded.Weight(IsInKernel) == 0);
  CHECK(Duration(recorded.profile.quality.missed_cpu) > outcome.cpu_time / 2);
  CHECK(Duration(recorded.profile.quality.missed_cpu) < outcome.cpu_time * 2);
}

TEST_CASE("What an ordinary user cannot see is refused with its remedy") {
  SKIP_WITHOUT_ORDINARY_USER();
  const OrdinaryUser user;
  const std::string name = UniqueName("roots");
  std::filesystem::copy(Workload("split"), user.Path(name));
  const Subprocess roots({user.Path(name), "600"});
  const std::map<std::string, std::string> remedies = {
      {"--stacks kernel -- touch ran", "CAP_PERFMON"},
      {"--stacks both -- touch ran", "--stacks user"},
      {"--sampler bpf -- touch ran", "or pass --sampler perf"},
      {"--pid " + std::to_string(roots.pid()), "another user's"},
      {"--name " + name, "another user's"}};
  for (const auto& [flags, remedy] : remedies) {
    const Outcome outcome = user.Shell("./sonde record " + flags);
    CHECK(outcome.code != 0);
    CHECK_THAT(outcome.err, Has(remedy));
  }
  CHECK_FALSE(std::filesystem::exists(user.Path("ran")));
}

TEST_CASE("The documented capabilities let each sampler see all of another user's process") {
  SKIP_WITHOUT_ORDINARY_USER();
  SKIP_WITHOUT_BPF();
  const std::string sampler = GENERATE("bpf", "perf");
  const std::string capabilities =
      std::string("+perfmon,+sys_ptrace,+dac_read_search,+checkpoint_restore,+syslog") +
      (sampler == "bpf" ? ",+bpf" : "");
  const OrdinaryUser user;
  // Its C library is deleted, so only the mapping leads to it.
  const TemporaryDirectory libraries;
  OutputOf({"sh", "-c", "cp $(ldd /bin/dd | grep -o '/[^ ]*/libc.so.6') $0", libraries.path()});
  const Subprocess target({"dd", "if=/dev/urandom", "of=/dev/null"},
                          {.environment = {"LD_LIBRARY_PATH=" + libraries.path()}});
  AwaitCpuTime(target.pid(), std::chrono::milliseconds(50));
  std::filesystem::remove(libraries / "libc.so.6");
  const Outcome outcome = user.Shell(
      fmt::format("./sonde record --duration 1s --sampler {} --pid {}", sampler, target.pid()),
      capabilities);
  INFO(outcome.err);
  REQUIRE(outcome.code == 0);
  const Recorded recorded = user.Profile();
  CHECK(recorded.PercentComplete() == 100);
  CHECK(recorded.PercentIn("do_syscall_64_[k]") > 20);
  CHECK(recorded.profile.quality.notes.empty());
}

TEST_CASE("Root without BTF records with perf, kernel frames included") {
  SKIP_WITHOUT_BPF();
  const Recorded recorded =
      Recorder({"--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100"},
               {"unshare", "--mount", "sh", "-c",
                "mount -t tmpfs none /sys/kernel/btf && exec \"$@\"", "sh"})
          .Wait();
  INFO(recorded.Describe());
  CHECK_THAT(recorded.outcome.err, Has("with perf") && Has("CONFIG_DEBUG_INFO_BTF"));
  CHECK(recorded.Percent([](const auto& s) { return s.IsComplete() && IsInKernel(s); }) > 80);
}

TEST_CASE("Under seccomp each sampler's cause and remedy are given") {
  SKIP_WITHOUT_BPF();
  const Subprocess target({"sleep", "600"});
  const Outcome record = Run({Workload("confined"), Program("sonde"), "record", "-o", "-", "--pid",
                              std::to_string(target.pid())});
  const Outcome doctor = Run({Workload("confined"), Program("sonde"), "doctor"});
  CHECK(record.code == 1);
  CHECK(doctor.code == 1);
  for (const std::string& text : {record.err, doctor.out}) {
    CHECK_THAT(text, Has("allow bpf()") && Has("a seccomp filter denies it"));
    CHECK_THAT(text, !Has("or pass --sampler"));
  }
}

}  // namespace sonde
