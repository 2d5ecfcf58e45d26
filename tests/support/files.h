// Where tests find things, and where they put things. Failures throw, which fails the test.
#pragma once

#include <string>
#include <string_view>

namespace sonde {

std::string SourcePath(std::string_view relative);
std::string BuildPath(std::string_view relative);
std::string CachePath(std::string_view relative);  // What ci/packages.sh has fetched.
std::string Program(std::string_view name);        // sonde, sonde-agent or sonde-controller
std::string Workload(std::string_view name);       // as named in sonde_workload()

// A new folder, removed with all that is in it.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

  // Both return the new file's path.
  std::string Write(std::string_view name, std::string_view bytes) const;
  std::string Copy(const std::string& source, std::string_view name) const;

 private:
  std::string path_;
};

// `prefix` with a random ending, short enough for a comm. Tests that select processes by name use
// one, so that they never match a process that they did not start.
std::string UniqueName(std::string_view prefix);

}  // namespace sonde
