// Reads a live process's memory. Unlike process_vm_readv, this never waits for a page that the
// process serves itself through userfaultfd. Any thread may call it.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <string>

#include "agent/elf/address.h"
#include "base/unique_fd.h"

namespace sonde {

class ProcessMemory {
 public:
  // If it cannot be opened, every read fails.
  explicit ProcessMemory(const std::string& proc_directory)
      : fd_(open((proc_directory + "/mem").c_str(), O_RDONLY | O_CLOEXEC)) {}

  bool Read(ProcessAddress address, void* into, size_t size) const {
    return pread(fd_.get(), into, size, static_cast<off_t>(address.value)) ==
           static_cast<ssize_t>(size);
  }

 private:
  UniqueFd fd_;
};

}  // namespace sonde
