#include "cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/text.h"

namespace sonde {
namespace {

constexpr Duration kTerminalInterval = std::chrono::milliseconds(100);
constexpr Duration kLogInterval = std::chrono::seconds(5);
constexpr const char* kEraseLine = "\r\x1b[K";

bool CanRewriteLines() {
  const char* term = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && term != nullptr && std::string_view(term) != "dumb";
}

// A line that wraps cannot be erased.
size_t UsableColumns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col - 1 : 79;
}

}  // namespace

Progress::Progress()
    : terminal_(CanRewriteLines()), next_(BootNow() + (terminal_ ? Duration() : kLogInterval)) {}

void Progress::Update(std::string_view text) {
  const BootTime now = BootNow();
  if (now < next_) return;
  next_ = now + (terminal_ ? kTerminalInterval : kLogInterval);
  const std::string line = Printable(text);
  if (terminal_) {
    std::fprintf(stderr, "%s%s", kEraseLine, std::string(ClipUtf8(line, UsableColumns())).c_str());
    showing_ = true;
  } else {
    std::fprintf(stderr, "%s\n", line.c_str());
  }
}

void Progress::Clear() {
  if (showing_) std::fputs(kEraseLine, stderr);
  showing_ = false;
}

}  // namespace sonde
