#include "console/assets.h"

#include "console_digest.h"

// Defines the bytes of `file` as those from `symbol`_start up to `symbol`_end.
#define SONDE_EMBED(symbol, file)                               \
  asm(".pushsection .rodata\n" #symbol                          \
      "_start:\n"                                               \
      ".incbin \"" SONDE_CONSOLE_FOLDER "/" file "\"\n" #symbol \
      "_end:\n"                                                 \
      ".popsection");                                           \
  extern "C" __attribute__((visibility("hidden"))) const char symbol##_start[], symbol##_end[]

SONDE_EMBED(sonde_index_html, "index.html");
SONDE_EMBED(sonde_console_js, "console.js");
SONDE_EMBED(sonde_console_css, "console.css");
SONDE_EMBED(sonde_viewer_js, "viewer.js");
SONDE_EMBED(sonde_viewer_css, "viewer.css");

namespace sonde {
namespace {

std::string_view Between(const char* start, const char* end) { return {start, end}; }

}  // namespace

std::string_view ConsoleAsset(std::string_view name) {
  if (name == "index.html") return Between(sonde_index_html_start, sonde_index_html_end);
  if (name == "console.js") return Between(sonde_console_js_start, sonde_console_js_end);
  if (name == "console.css") return Between(sonde_console_css_start, sonde_console_css_end);
  if (name == "viewer.js") return Between(sonde_viewer_js_start, sonde_viewer_js_end);
  if (name == "viewer.css") return Between(sonde_viewer_css_start, sonde_viewer_css_end);
  return {};
}

std::string_view ConsoleDigest() { return SONDE_CONSOLE_DIGEST; }

}  // namespace sonde
