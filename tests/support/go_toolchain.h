// The Go toolchains that tests build workloads with.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/support/subprocess.h"

namespace sonde {

class GoToolchain {
 public:
  // Debian's, which is 1.19 on Debian 12 and keeps labels in a map.
  static std::optional<GoToolchain> System();
  // A release such as "1.26" that ci/packages.sh has installed.
  static std::optional<GoToolchain> Release(const std::string& version);
  // One release for each way of keeping labels, or only the one that SONDE_TEST_GO names. Empty if
  // one of them is missing.
  static std::vector<GoToolchain> UnderTest();

  // 19 for Go 1.19.
  int release() const;

  // Builds tests/workloads/SOURCE, or finds it built, and returns the program's path. With cgo,
  // NAME_cgo.go is a part of NAME.go.
  std::string Build(const std::string& source, const Arguments& flags = {}, bool cgo = false) const;

  // The output of `go ARGUMENTS`, which has to succeed.
  std::string Run(Arguments arguments, const std::string& input = {}) const;

  // Its go command, and what that needs in its environment.
  const std::string& command() const { return go_; }
  static std::vector<std::string> Environment(bool cgo = false);

 private:
  explicit GoToolchain(std::string go) : go_(std::move(go)) {}

  std::string go_;
};

}  // namespace sonde
