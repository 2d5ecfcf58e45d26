#include "tests/support/go_toolchain.h"

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "base/file.h"
#include "tests/support/files.h"

namespace sonde {

std::vector<std::string> GoToolchain::Environment(bool cgo) {
  return {"GOTOOLCHAIN=local",
          "GOPROXY=off",
          "GOFLAGS=",
          "GOROOT=",
          "CC=gcc",
          "CXX=g++",
          cgo ? "CGO_ENABLED=1" : "CGO_ENABLED=0"};
}

std::optional<GoToolchain> GoToolchain::System() {
  if (!IsInstalled("go")) return std::nullopt;
  return GoToolchain("go");
}

std::optional<GoToolchain> GoToolchain::Release(const std::string& version) {
  const std::string go = CachePath("go-" + version + "/bin/go");
  if (!std::filesystem::exists(go)) return std::nullopt;
  return GoToolchain(go);
}

std::vector<GoToolchain> GoToolchain::UnderTest() {
  if (const char* version = std::getenv("SONDE_TEST_GO")) {
    const std::optional<GoToolchain> go = Release(version);
    if (!go) throw std::runtime_error(fmt::format("Go {} is not installed", version));
    return {*go};
  }
  const std::optional<GoToolchain> with_map = System();
  const std::optional<GoToolchain> with_slice = Release("1.26");
  if (!with_map || !with_slice) return {};
  return {*with_map, *with_slice};
}

int GoToolchain::release() const {
  const std::string version = Run({"version"});
  return std::stoi(version.substr(version.find("go1.") + 4));
}

std::string GoToolchain::Build(const std::string& source, const Arguments& flags, bool cgo) const {
  const std::string path = SourcePath("tests/workloads/" + source);
  Arguments sources = {path};
  const std::string cgo_part = path.substr(0, path.rfind('.')) + "_cgo.go";
  if (cgo && std::filesystem::exists(cgo_part)) sources.push_back(cgo_part);
  std::string recipe = go_ + (cgo ? "+cgo" : "");
  for (const std::string& file : sources) recipe += *ReadFile(file);
  for (const std::string& flag : flags) recipe += flag;
  const std::string folder = BuildPath(fmt::format("go/{:x}/", std::hash<std::string>()(recipe)));
  std::string program = folder + std::filesystem::path(source).stem().string();
  if (std::filesystem::exists(program)) return program;

  // Tests run side by side, so the first one to finish publishes its copy, and nobody replaces it.
  std::filesystem::create_directories(folder);
  const std::string own = folder + UniqueName("build");
  Arguments command = {go_, "build", "-o", own};
  command.insert(command.end(), flags.begin(), flags.end());
  command.insert(command.end(), sources.begin(), sources.end());
  OutputOf(command, {.environment = Environment(cgo)});
  std::error_code exists;
  std::filesystem::create_hard_link(own, program, exists);
  std::filesystem::remove(own);
  return program;
}

std::string GoToolchain::Run(Arguments arguments, const std::string& input) const {
  arguments.insert(arguments.begin(), go_);
  return OutputOf(arguments, {.environment = Environment(false), .input = input});
}

}  // namespace sonde
