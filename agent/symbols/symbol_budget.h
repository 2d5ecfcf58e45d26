// The time that one recording may spend on debug files, and what it has downloaded. For one thread
// at a time, except for Hurry.
#pragma once

#include <atomic>
#include <map>
#include <set>
#include <string>

#include "agent/symbols/debuginfod.h"
#include "agent/symbols/isolation.h"
#include "base/clock.h"

namespace sonde {

struct SymbolLimits {
  // Off where the program must not fork. A damaged file can then crash it, or take any time.
  bool use_child = true;
  bool use_debuginfod = DebuginfodIsConfigured();
  Duration per_binary = std::chrono::seconds(30);  // In one window.
  Duration per_window = std::chrono::seconds(90);
  Duration downloads = std::chrono::seconds(45);  // In the whole recording.
  Duration after_stop = std::chrono::seconds(5);
};

class SymbolBudget {
 public:
  explicit SymbolBudget(const SymbolLimits& limits = {})
      : limits_(limits), download_time_left_(limits.downloads) {}

  void StartWindow() { window_deadline_ = BootNow() + limits_.per_window; }

  // Someone waits for the recording to end. Any thread may call it.
  void Hurry();

  // Whether the time for this window, or after a stop, is over.
  bool IsSpent() const;

  // For reading one binary's debug files, starting now.
  Isolation ForReading(int root_fd) const;

  // Whether this added a file to downloads(). Each is asked for once, and after a failure none is.
  // One that the window had no time for may be asked for again.
  bool Download(const std::string& build_id);
  bool MayDownload(const std::string& build_id) const;

  const std::map<std::string, std::string>& downloads() const { return downloads_; }
  const std::set<std::string>& notes() const { return notes_; }

 private:
  Isolation Within(Duration longest) const;

  SymbolLimits limits_;
  BootTime window_deadline_ = BootTime::max();
  std::atomic<BootTime> stop_deadline_ = BootTime::max();
  Duration download_time_left_;
  std::set<std::string> asked_;
  std::map<std::string, std::string> downloads_;  // Paths by build id.
  std::set<std::string> notes_;
};

}  // namespace sonde
