// Reaches a process's files through /proc. The process controls its own file system, so nothing
// here follows a link out of its root or opens anything but a regular file. Any thread may call it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "agent/process/mapped_region.h"
#include "base/result.h"
#include "base/unique_fd.h"

namespace sonde {

// Fails if /proc shows another PID namespace than ours, whose numbers would name other processes.
Status CheckProcMatchesPidNamespace();

// "/proc/N" for a thread of the process that still has its address space: the main one, unless that
// has called pthread_exit. Empty when the process has ended or we may not look into it.
std::optional<std::string> LiveProcDirectory(pid_t pid);

// Opens for reading the file that `region` maps: through the mapping itself, else by path under
// `root_fd`, else under our own root. `proc_directory` may be missing and `root_fd` negative.
UniqueFd OpenMappedFile(const MappedRegion& region,
                        const std::optional<std::string>& proc_directory, int root_fd);

}  // namespace sonde
