#include "agent/spool/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/file.h"

namespace sonde {

Result<UniqueFd> LockDataFolder(const std::string& path) {
  SONDE_TRY(CreateDirectories(path));
  const std::string file = path + "/lock";
  UniqueFd fd(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!fd) return FailWithErrno("cannot open {}", file);
  if (flock(fd.get(), LOCK_EX | LOCK_NB) == 0) return fd;
  if (errno != EWOULDBLOCK) return FailWithErrno("cannot lock {}", file);
  return Fail(ErrorKind::kConflict, "another agent is using {}; give each agent its own --data",
              path);
}

}  // namespace sonde
