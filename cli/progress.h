// A line on standard error that says how long work is going. One thread at a time.
#pragma once

#include <string>
#include <string_view>

#include "base/clock.h"

namespace sonde {

// On a terminal the line is rewritten in place. Elsewhere a new one is printed every few seconds,
// so short work prints nothing.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Clear(); }

  // Cheap enough to call often.
  void Update(std::string_view text);

  // Takes the line off a terminal. Call it before printing anything else.
  void Clear();

 private:
  bool terminal_;
  bool showing_ = false;
  BootTime next_;
};

}  // namespace sonde
