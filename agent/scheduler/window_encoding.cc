#include "agent/scheduler/window_encoding.h"

#include "base/text.h"
#include "profile/encoding.h"

namespace sonde {

Result<EncodedWindow> EncodeWindow(const Window& window, WallTime wall_start, size_t upload_nodes) {
  EncodedWindow encoded{window.start, window.end, wall_start};
  SONDE_ASSIGN(encoded.tree, EncodeProfile(window.profile));
  SONDE_ASSIGN(encoded.cut, EncodeCut(window.profile, upload_nodes));
  for (const Labels& labels : window.profile.label_sets) {
    if (const auto pid = ParseInteger<pid_t>(LabelValue(labels, "pid")))
      encoded.pids.push_back(*pid);
  }
  return encoded;
}

}  // namespace sonde
