#include "tests/support/files.h"

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"

namespace sonde {

std::string SourcePath(std::string_view relative) {
  return fmt::format("{}/{}", SONDE_SOURCE_DIR, relative);
}

std::string BuildPath(std::string_view relative) {
  return fmt::format("{}/{}", SONDE_BINARY_DIR, relative);
}

std::string CachePath(std::string_view relative) {
  if (const char* path = std::getenv("SONDE_CACHE")) return fmt::format("{}/{}", path, relative);
  if (const char* path = std::getenv("XDG_CACHE_HOME")) {
    return fmt::format("{}/sonde/{}", path, relative);
  }
  const char* home = std::getenv("HOME");
  return fmt::format("{}/.cache/sonde/{}", home != nullptr ? home : "", relative);
}

std::string Program(std::string_view name) { return BuildPath(fmt::format("bin/{}", name)); }

std::string Workload(std::string_view name) { return BuildPath(fmt::format("workloads/{}", name)); }

TemporaryDirectory::TemporaryDirectory()
    : path_(std::filesystem::temp_directory_path() / "sonde-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TemporaryDirectory::Write(std::string_view name, std::string_view bytes) const {
  const Status status = WriteFileAtomically(*this / name, bytes);
  if (!status.ok()) throw std::runtime_error(status.error().message);
  return *this / name;
}

std::string TemporaryDirectory::Copy(const std::string& source, std::string_view name) const {
  std::filesystem::copy_file(source, *this / name);
  return *this / name;
}

std::string UniqueName(std::string_view prefix) {
  return fmt::format("{}{}", prefix.substr(0, 7), ToHex(RandomBytes(4)));
}

}  // namespace sonde
