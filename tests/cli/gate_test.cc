// The CI example, on a real workload.
#include "tests/support/files.h"
#include "tests/support/subprocess.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

TEST_CASE("the CI example passes an unchanged program, and fails one with a new hot function") {
  SKIP_WITHOUT_BPF();
  const std::string usual = Workload("split") + " 0.6";
  const auto gate = [&](const std::string& next) {
    return Run({SourcePath("examples/ci/profile-gate.sh"), usual, next, "--threshold", "20"},
               {.environment = {"SONDE=" + Program("sonde")}});
  };
  CHECK_THAT(gate(usual).out, Has("Profile check: pass"));
  const Outcome worse = gate(usual + "; head -c 400M /dev/zero | sha512sum");
  CHECK(worse.code == 3);
  CHECK_THAT(worse.out, Has("sha512"));
}

}  // namespace
}  // namespace sonde
