// Tells a restart of an agent, and a restored disk, from a second copy of its data folder. Pure.
#pragma once

#include <cstdint>
#include <vector>

#include "controller/store/fleet_store.h"

namespace sonde {

enum class Kinship {
  kHeir,  // The copy that has the identity, perhaps started again; or there is no telling.
  // It lacks the latest start that we know. That is a restored disk, unless that start is alive.
  kBranch,
  kCopy,  // It was superseded, and yet it is here.
};

// `claimed` is a Hello::lineage.
Kinship KinshipOf(const Lineage& known, const std::vector<uint64_t>& claimed);

// Once an heir or a branch has the identity.
Lineage AfterAccepting(Lineage known, const std::vector<uint64_t>& claimed);

// Once a branch or a copy is turned away, which it then always is.
Lineage AfterTurningAway(Lineage known, const std::vector<uint64_t>& claimed);

}  // namespace sonde
