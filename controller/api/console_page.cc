#include "controller/api/console_page.h"

#include <fmt/core.h>

#include <algorithm>

#include "console/assets.h"

namespace sonde {
namespace {

struct ConsoleFile {
  std::string_view path;
  std::string_view asset;
  const char* media_type;
};

constexpr ConsoleFile kFiles[] = {
    {"/", "index.html", "text/html; charset=utf-8"},
    {"/console.js", "console.js", "text/javascript; charset=utf-8"},
    {"/console.css", "console.css", "text/css; charset=utf-8"},
};

constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'";

}  // namespace

std::optional<HttpResponse> ConsoleResponse(const HttpRequest& head) {
  const std::string_view path = std::string_view(head.target).substr(0, head.target.find('?'));
  const ConsoleFile* file = std::ranges::find(kFiles, path, &ConsoleFile::path);
  if (head.method != "GET" || file == std::end(kFiles)) return std::nullopt;
  const std::string tag = fmt::format("\"{}\"", ConsoleDigest());
  // With no-cache the browser asks each time, so an upgrade shows at once.
  HttpResponse response{.headers = {{"Content-Type", file->media_type},
                                    {"ETag", tag},
                                    {"Cache-Control", "no-cache"},
                                    {"Content-Security-Policy", kPolicy},
                                    {"Referrer-Policy", "no-referrer"},
                                    {"X-Content-Type-Options", "nosniff"}}};
  // A proxy that compresses puts W/ before the tag.
  if (FindHeader(head.headers, "If-None-Match").value_or("").find(tag) != std::string_view::npos) {
    response.status = 304;
  } else {
    response.body = ConsoleAsset(file->asset);
  }
  return response;
}

}  // namespace sonde
