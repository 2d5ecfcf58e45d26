#include "controller/query/coverage.h"

#include <algorithm>

#include "profile/labels.h"

namespace sonde {
namespace {

using Spans = std::map<WallTime, WallTime>;

const std::string kEvery = "[every]";
const std::string kAny = "[any]";
const std::string kFolded(kOverflowLabel);

Spans::const_iterator FirstToReach(const Spans& spans, WallTime time) {
  const auto after = spans.upper_bound(time);
  return after != spans.begin() && std::prev(after)->second >= time ? std::prev(after) : after;
}

void Join(Spans& spans, WallTime start, WallTime end) {
  for (auto span = FirstToReach(spans, start); span != spans.end() && span->first <= end;) {
    start = std::min(start, span->first);
    end = std::max(end, span->second);
    span = spans.erase(span);
  }
  spans.emplace(start, end);
}

}  // namespace

Duration TimeCoverage::Covered(const std::string& pid, WallTime start, WallTime end) const {
  Spans within;
  for (const std::string* key : {&pid, &kEvery}) {
    const auto found = covered_.find(*key);
    if (found == covered_.end()) continue;
    const Spans& spans = found->second;
    for (auto span = FirstToReach(spans, start); span != spans.end() && span->first < end; ++span) {
      Join(within, std::max(start, span->first), std::min(end, span->second));
    }
  }
  Duration sum{0};
  for (const auto& [first, last] : within) sum += last - first;
  return sum;
}

std::vector<std::string> TimeCoverage::Admit(WallTime start, WallTime end,
                                             const std::set<std::string>& pids, bool all,
                                             CoverageTally& tally) {
  std::vector<std::string> left_out;
  Duration missing{0};
  Duration doubled{0};
  for (const std::string& pid : pids) {
    // Processes that were folded into one label cannot be told apart, so they might be any.
    const Duration covered = Covered(pid == kFolded ? kEvery : pid, start, end);
    if (covered > Duration(0) && covered >= end - start - covered) {
      left_out.push_back(pid);
      missing = std::max(missing, end - start - covered);
      continue;
    }
    doubled = std::max({doubled, covered, Covered(pid == kFolded ? kAny : kFolded, start, end)});
    if (!all) Join(admitted_[pid], start, end);
  }
  if (pids.empty() || left_out.size() < pids.size()) {
    Join(admitted_[kAny], start, end);
    if (all) Join(admitted_[kEvery], start, end);
  }
  tally.windows += left_out.empty() ? 0 : 1;
  constexpr Duration kMost = std::chrono::years(100);  // An agent chose the times.
  tally.missing = std::min(tally.missing + missing, kMost);
  tally.doubled = std::min(tally.doubled + doubled, kMost);
  return left_out;
}

void TimeCoverage::EndRun() {
  for (const auto& [pid, spans] : admitted_) {
    for (const auto& [start, end] : spans) Join(covered_[pid], start, end);
  }
  admitted_.clear();
}

}  // namespace sonde
