// A cgroup for one test. For one thread at a time.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/subprocess.h"

namespace sonde {

// It is removed afterwards.
class OwnCgroup {
 public:
  explicit OwnCgroup(std::string directory)
      : directory_(std::move(directory)), made_(mkdir(directory_.c_str(), 0755) == 0) {}
  ~OwnCgroup() { rmdir(directory_.c_str()); }

  bool made() const { return made_; }
  const std::string& directory() const { return directory_; }

  Arguments Running(const Arguments& program) const {
    Arguments command = {"sh", "-ec", "echo $$ > \"$0/cgroup.procs\"; exec \"$@\"", directory_};
    command.insert(command.end(), program.begin(), program.end());
    return command;
  }

 private:
  std::string directory_;
  bool made_;
};

}  // namespace sonde
