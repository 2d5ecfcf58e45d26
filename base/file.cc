#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/random.h"
#include "base/text.h"
#include "base/unique_fd.h"

namespace sonde {
namespace {

std::string DirectoryOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

Status Replace(const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string directory = DirectoryOf(path);
  const std::string temporary = directory + ".sonde-" + ToHex(RandomBytes(8));
  const UniqueFd fd(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!fd) return FailWithErrno("cannot create a file in {}", directory);
  Status status = WriteAll(fd.get(), bytes);
  if (status.ok() && fsync(fd.get()) != 0) status = FailWithErrno("fsync");
  if (status.ok() && rename(temporary.c_str(), path.c_str()) != 0) status = FailWithErrno("rename");
  if (!status.ok()) {
    unlink(temporary.c_str());
    return status;
  }
  // Some file systems cannot sync a folder, and the new content is in place either way.
  const UniqueFd folder(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) fsync(folder.get());
  return {};
}

}  // namespace

Result<std::string> ReadAll(int fd, size_t limit) {
  std::string bytes;
  std::array<char, 16384> block;
  while (true) {
    const ssize_t size = read(fd, block.data(), block.size());
    if (size == 0) return bytes;
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return FailWithErrno("read");
    if (bytes.size() + size > limit) return Fail(ErrorKind::kLimit, "more than {} bytes", limit);
    bytes.append(block.data(), size);
  }
}

Result<std::string> ReadFile(const std::string& path, size_t limit) {
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return FailWithErrno("cannot open {}", path);
  return ReadAll(fd.get(), limit).Within("cannot read " + path);
}

Result<std::string> ReadLink(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  if (size < 0) return FailWithErrno("cannot read the link {}", path);
  return std::string(target.data(), size);
}

Status WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size = write(fd, bytes.data(), bytes.size());
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return FailWithErrno("write");
    bytes.remove_prefix(size);
  }
  return {};
}

Status WriteFileAtomically(const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string context = "cannot write " + path;
  struct stat existing {};
  if (stat(path.c_str(), &existing) != 0) return Replace(path, bytes, mode).Within(context);
  if (!S_ISREG(existing.st_mode)) {
    const UniqueFd fd(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!fd) return SystemError(errno, context);
    return WriteAll(fd.get(), bytes).Within(context);
  }
  std::array<char, PATH_MAX> resolved;
  if (realpath(path.c_str(), resolved.data()) == nullptr) return SystemError(errno, context);
  return Replace(resolved.data(), bytes, mode & existing.st_mode).Within(context);
}

Status CreateDirectories(const std::string& path, mode_t mode) {
  for (size_t slash = path.find('/', 1); slash < path.find_last_not_of('/');
       slash = path.find('/', slash + 1)) {
    mkdir(path.substr(0, slash).c_str(), 0777);  // A failure shows in the last one.
  }
  if (mkdir(path.c_str(), mode) == 0) return {};
  if (errno != EEXIST) return FailWithErrno("cannot create the folder {}", path);
  struct stat existing {};
  if (stat(path.c_str(), &existing) == 0 && S_ISDIR(existing.st_mode)) return {};
  return Fail("{} is not a folder", path);
}

}  // namespace sonde
