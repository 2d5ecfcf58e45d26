#include "controller/fleet/lineage.h"

#include <algorithm>

namespace sonde {
namespace {

constexpr size_t kMaxEpochs = 64;

bool Contains(const std::vector<uint64_t>& epochs, uint64_t epoch) {
  return std::ranges::find(epochs, epoch) != epochs.end();
}

void KeepLatest(std::vector<uint64_t>& epochs) {
  if (epochs.size() > kMaxEpochs) epochs.erase(epochs.begin(), epochs.end() - kMaxEpochs);
}

void Supersede(uint64_t epoch, Lineage& lineage) {
  if (!Contains(lineage.superseded, epoch)) lineage.superseded.push_back(epoch);
  KeepLatest(lineage.superseded);
}

}  // namespace

Kinship KinshipOf(const Lineage& known, const std::vector<uint64_t>& claimed) {
  if (known.epochs.empty() || claimed.empty() || Contains(claimed, known.epochs.back())) {
    return Kinship::kHeir;
  }
  // A start that a later one descends from is still running: it was copied while it ran.
  if (Contains(known.epochs, claimed.back())) return Kinship::kCopy;
  const auto is_superseded = [&](uint64_t epoch) { return Contains(known.superseded, epoch); };
  return std::ranges::any_of(claimed, is_superseded) ? Kinship::kCopy : Kinship::kBranch;
}

Lineage AfterAccepting(Lineage known, const std::vector<uint64_t>& claimed) {
  if (claimed.empty()) return known;
  if (KinshipOf(known, claimed) == Kinship::kBranch) Supersede(known.epochs.back(), known);
  known.epochs = claimed;
  KeepLatest(known.epochs);
  return known;
}

Lineage AfterTurningAway(Lineage known, const std::vector<uint64_t>& claimed) {
  // An epoch that both share would also condemn a backup of the copy that stays.
  if (!Contains(known.epochs, claimed.back())) Supersede(claimed.back(), known);
  return known;
}

}  // namespace sonde
