// The labels that native threads publish in OpenTelemetry's format: tells BPF where a process keeps
// them, and names what BPF has copied. For one thread at a time.
#pragma once

#include <unordered_map>

#include "agent/runtimes/process_context.h"
#include "agent/runtimes/thread_context.h"
#include "agent/samplers/bpf_records.h"
#include "agent/samplers/bpf_tables.h"
#include "agent/samplers/thread_variable_finder.h"

namespace sonde {

class BpfThreadLabels {
 public:
  BpfThreadLabels(ProcessTable& processes, BpfTables& tables, bool trace_ids)
      : finder_(processes), tables_(tables), decoder_(trace_ids) {}

  // A process is looked into at most once for each batch of samples.
  void StartBatch() { ++batch_; }

  // Lets BPF read the process's labels, if one of the files that it maps by now has them.
  void Discover(Process& process, sonde_process_key key);

  struct Outcome {
    bool clipped = false;
    bool unreadable = false;
    std::string problem;  // Why, if it is for more than a moment.
  };

  // Adds the sample's labels to `labels`. They last until the next call, while `sample` does.
  Outcome Decode(Process& process, const BpfSample& sample, std::vector<RawLabel>& labels);

  void Forget(pid_t pid) { states_.erase(pid); }
  void Sweep() { finder_.Sweep(); }

 private:
  struct State {
    uint64_t process_id = 0;
    uint64_t discovered_in_batch = 0;
    uint64_t refreshed_in_batch = 0;
    ThreadVariableSearch search;
    bool is_placed = false;
    sonde_thread_labels for_bpf{};
    ThreadKeys keys;
    Status keys_status;
  };

  void RefreshKeys(const Process& process, State& state) const;

  ThreadVariableFinder finder_;
  BpfTables& tables_;
  ThreadContextDecoder decoder_;
  uint64_t batch_ = 1;
  std::unordered_map<pid_t, State> states_;
};

}  // namespace sonde
