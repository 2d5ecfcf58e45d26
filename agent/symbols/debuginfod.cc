#include "agent/symbols/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <unistd.h>

#include <cstdlib>

#include "agent/symbols/shared_library.h"
#include "base/text.h"

namespace sonde {
namespace {

struct Libdebuginfod {
  SharedLibrary library{"libdebuginfod.so.1"};
  SONDE_IMPORT(debuginfod_begin);
  SONDE_IMPORT(debuginfod_end);
  SONDE_IMPORT(debuginfod_find_debuginfo);
  SONDE_IMPORT(debuginfod_set_progressfn);
  SONDE_IMPORT(debuginfod_set_user_data);
  SONDE_IMPORT(debuginfod_get_user_data);
};

const Libdebuginfod& Library() {
  static const Libdebuginfod library;
  return library;
}

int IsLate(debuginfod_client* client, long, long) {
  return static_cast<Isolation*>(Library().debuginfod_get_user_data(client))->is_late() ? 1 : 0;
}

Result<std::string> Download(const std::string& build_id, Isolation isolation) {
  const Libdebuginfod& library = Library();
  SONDE_TRY(library.library.Check("downloads", "libdebuginfod1 or elfutils-debuginfod-client"));
  debuginfod_client* client = library.debuginfod_begin();
  if (client == nullptr) return Fail("libdebuginfod cannot start");
  if (isolation.use_child) {
    // By itself the library waits for 90 seconds, three times, and takes a file of any size.
    setenv("DEBUGINFOD_TIMEOUT", "5", 0);
    setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0);
    setenv("DEBUGINFOD_MAXSIZE", "2147483647", 0);
  } else if (isolation.is_late) {
    library.debuginfod_set_user_data(client, &isolation);
    library.debuginfod_set_progressfn(client, IsLate);
  }
  char* path = nullptr;
  const int fd = library.debuginfod_find_debuginfo(
      client, reinterpret_cast<const unsigned char*>(build_id.c_str()), 0, &path);
  library.debuginfod_end(client);
  if (fd == -ENOENT) return Fail(ErrorKind::kNotFound, "no server has it");
  if (fd == -EFBIG) return Fail(ErrorKind::kInvalid, "it is larger than DEBUGINFOD_MAXSIZE");
  if (fd == -ETIME) return Fail("no answer within DEBUGINFOD_TIMEOUT");
  if (fd < 0) return Fail("{}", SystemError(-fd, "a download failed").message);
  close(fd);
  std::string result = path;
  std::free(path);
  return result;
}

}  // namespace

bool DebuginfodIsConfigured() {
  const char* urls = std::getenv("DEBUGINFOD_URLS");
  return urls != nullptr && !Trim(urls).empty();
}

Result<std::string> DownloadDebugFile(const std::string& build_id, const Isolation& isolation) {
  // A path after '=', or else an error's kind and message.
  std::string answer;
  const auto work = [&](const Outlet& outlet) {
    const Result<std::string> path = Download(build_id, isolation);
    outlet.send(path.ok() ? '=' + *path
                          : static_cast<char>(path.error().kind) + path.error().message);
  };
  SONDE_TRY(RunIsolated(isolation, work, answer));
  if (answer.starts_with('=')) return answer.substr(1);
  return Error{static_cast<ErrorKind>(answer.at(0)), answer.substr(1)};
}

}  // namespace sonde
