// How much weight each node of a merged tree may lack, because some windows had it under [other].
// One thread at a time.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "profile/function_tree.h"
#include "profile/graft.h"

namespace sonde {

// A window adds nothing to a node that it kept. To any other it adds the weight of the [other]
// under the node's nearest kept ancestor, but no more than the heaviest node that it dropped. Time
// and memory grow with the windows' own nodes, not with windows times merged nodes.
class NodeBounds {
 public:
  NodeBounds();
  NodeBounds(NodeBounds&&) noexcept;
  NodeBounds& operator=(NodeBounds&&) noexcept;
  ~NodeBounds();

  // `window` is the Graft of `cuts`, perhaps without some label sets. `value` is the column to
  // bound, and the caller sees to it that its sum over all windows fits.
  void Add(const Profile& window, std::span<const Cut> cuts, size_t value);

  // The same for a file, which may be a sum of cuts. Even a node that it shows may then have more
  // weight in any [other] above it.
  void AddFile(const Profile& file, size_t value);

  // Roughly the memory that it holds.
  size_t Bytes() const;

  // For each path of `tree`, the most by which its true total can pass the one shown; zero for an
  // [other]. `shown` is the windows' sum, filtered by `call_site` and perhaps cut.
  std::vector<int64_t> Slack(const Profile& shown, const FunctionTree& tree,
                             const CallSite& call_site) &&;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sonde
