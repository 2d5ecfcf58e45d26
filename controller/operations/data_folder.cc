#include "controller/operations/data_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/file.h"

namespace sonde {

Result<UniqueFd> LockDataFolder(const std::string& folder) {
  SONDE_TRY(CreateDirectories(folder));
  UniqueFd fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!fd) return FailWithErrno("cannot open {}", folder);
  if (flock(fd.get(), LOCK_EX | LOCK_NB) == 0) return fd;
  if (errno != EWOULDBLOCK) return FailWithErrno("cannot lock {}", folder);
  return Fail("another controller is using {}; stop it, or choose another --data", folder);
}

}  // namespace sonde
