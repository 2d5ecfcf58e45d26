// Makes a process's time count once when several sessions recorded it on one agent. Pure; one
// thread at a time.
//
// The windows of two sessions do not line up, and a window cannot be split without guessing. So
// runs are taken one by one, and a process is left out of a window if the runs before have covered
// at least half of that window for it. What that leaves wrong is measured.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/duration.h"

namespace sonde {

// The times are sums over windows, of the most for any one process.
struct CoverageTally {
  int64_t windows = 0;  // With a process left out.
  Duration missing{0};
  Duration doubled{0};
};

class TimeCoverage {
 public:
  // Which of the `pid` labels of a window to leave out. With `all`, its run recorded every process,
  // so it also speaks for those that have no sample.
  std::vector<std::string> Admit(WallTime start, WallTime end, const std::set<std::string>& pids,
                                 bool all, CoverageTally& tally);

  // The windows admitted so far now cover their time.
  void EndRun();

 private:
  using Spans = std::map<WallTime, WallTime>;  // From start to end, without overlaps.

  Duration Covered(const std::string& pid, WallTime start, WallTime end) const;

  // By pid, and two more entries: for every process, and for any.
  std::map<std::string, Spans> covered_;
  std::map<std::string, Spans> admitted_;
};

}  // namespace sonde
