#include "base/result.h"

#include <system_error>

namespace sonde {

Error Error::Within(std::string_view context) const {
  return {kind, fmt::format("{}: {}", context, message)};
}

Error SystemError(int code, std::string_view what) {
  ErrorKind kind = ErrorKind::kFailure;
  if (code == ENOENT || code == ESRCH) kind = ErrorKind::kNotFound;
  if (code == EACCES || code == EPERM) kind = ErrorKind::kDenied;
  return Fail(kind, "{}: {}", what, std::generic_category().message(code));
}

}  // namespace sonde
