// The Go toolchains that tests build workloads with.
#pragma once

#include <optional>
#include <string>

#include "tests/support/subprocess.h"

namespace sonde {

class GoToolchain {
 public:
  // Debian's, which is 1.19 on Debian 12 and keeps labels in a map.
  static std::optional<GoToolchain> System();
  // A release such as "1.26" that ci/packages.sh has installed.
  static std::optional<GoToolchain> Release(const std::string& version);

  // Builds tests/workloads/SOURCE, or finds it built, and returns the program's path.
  std::string Build(const std::string& source, const Arguments& flags = {}, bool cgo = false) const;

  // The output of `go ARGUMENTS`, which has to succeed.
  std::string Run(Arguments arguments, const std::string& input = {}) const;

 private:
  explicit GoToolchain(std::string go) : go_(std::move(go)) {}

  std::string go_;
};

}  // namespace sonde
