#include "controller/api/responses.h"

#include "base/log.h"

namespace sonde {
namespace {

int StatusOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalid:
      return 400;
    case ErrorKind::kDenied:
      return 403;
    case ErrorKind::kNotFound:
      return 404;
    case ErrorKind::kConflict:
      return 409;
    case ErrorKind::kLimit:
      return 422;
    case ErrorKind::kUnavailable:
      return 503;
    default:
      return 500;
  }
}

}  // namespace

HttpResponse BodyResponse(int status, std::string_view media_type, std::string body,
                          HttpFields headers) {
  headers.emplace_back("Content-Type", media_type);
  headers.emplace_back("Cache-Control", "no-store");
  headers.emplace_back("X-Content-Type-Options", "nosniff");
  // Whatever a body holds, such as a profile as HTML, it must not run in the console's origin.
  headers.emplace_back("Content-Security-Policy",
                       "default-src 'none'; frame-ancestors 'none'; sandbox");
  return {status, std::move(headers), std::move(body)};
}

HttpResponse JsonResponse(int status, std::string json, HttpFields headers) {
  return BodyResponse(status, "application/json", std::move(json), std::move(headers));
}

HttpResponse ErrorResponse(const Error& error) {
  const int status = StatusOf(error.kind);
  if (status >= 500) Log(LogLevel::kError, "cannot answer a request: {}", error.message);
  return ProblemResponse(status, error.message);
}

}  // namespace sonde
