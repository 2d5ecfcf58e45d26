// Finds the mapped file through which a process publishes its threads' labels. For one thread at a
// time.
#pragma once

#include <map>
#include <tuple>

#include "agent/process/process_table.h"
#include "agent/runtimes/thread_variable.h"

namespace sonde {

struct ThreadVariableSearch {
  // A mapped file that defines the variable.
  struct Provider {
    ThreadVariable variable;
    uint64_t bias = 0;
    EventTime since = 0;
    std::string path;
  };

  std::optional<Provider> provider;
  bool is_musl = false;
  std::pair<size_t, EventTime> files_seen;  // How many, and when the newest was mapped.
};

class ThreadVariableFinder {
 public:
  explicit ThreadVariableFinder(ProcessTable& processes) : processes_(processes) {}

  // Brings one process's `search` up to date. False if it has mapped no file since the last time.
  bool Update(Process& process, ThreadVariableSearch& search);

  void Sweep() { files_.clear(); }

 private:
  using Provider = ThreadVariableSearch::Provider;
  // Of a file's mapping: its inode and that one's generation, its offset, its size and its path.
  using FileKey = std::tuple<uint64_t, uint64_t, uint64_t, uint64_t, std::string>;

  std::optional<Provider> ProviderAt(const Process& process, const Mapping& mapping);

  ProcessTable& processes_;
  // Most files have no variable and appear in no stack, so they are not kept open.
  std::map<FileKey, std::optional<std::pair<ThreadVariable, ElfAddress>>> files_;
};

}  // namespace sonde
