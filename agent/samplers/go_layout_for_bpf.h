// Gives BPF what it needs to find a Go process's goroutines and labels. Any thread may call it.
#pragma once

#include <sys/types.h>

#include <string>

#include "agent/process/address_space.h"
#include "bpf/goroutine.h"

namespace sonde {

struct GoLayoutForBpf {
  sonde_go_layout layout{};
  std::string label_problem;  // Why labels that the program may have cannot be read.
};

// `mapping` is of a Go binary in process `pid`.
GoLayoutForBpf DescribeGoProcess(pid_t pid, const Mapping& mapping);

}  // namespace sonde
