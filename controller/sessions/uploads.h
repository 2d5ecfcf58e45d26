// Puts chunks together into windows, and commits each window once. Any thread may call it.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "controller/store/window_store.h"
#include "profile/quality.h"
#include "schema/link_message.h"

namespace sonde {

// A time that an agent claims, bounded so that no sum of times overflows.
Duration SinceBoot(BootTime time);
WallTime Plausible(WallTime time);

// The quality of all the windows of a run that are committed.
Result<Quality> QualityOf(const RunProgress& run);

// Where a window lies on our clock, given when its boot began. If that is not known, the agent's
// own clock is believed as far as it puts the window between `created` and `now`.
WindowRecord PlaceWindow(const std::string& agent_id, const link::Chunk& chunk,
                         std::optional<WallTime> booted, WallTime created, WallTime now);

// By which way a chunk came. Each has an unfinished upload of its own.
enum class Carrier { kLink, kImport };

class Uploads {
 public:
  // Unfinished uploads are held in memory, one for each agent. Past `budget` bytes the one that has
  // been idle longest is forgotten, and its agent starts it again.
  explicit Uploads(Store& store, size_t budget = size_t{512} << 20)
      : store_(store), budget_(budget) {}

  // An error is the store's, and says nothing about the upload.
  Result<link::Receipt> Receive(const std::string& agent_id, const link::Chunk& chunk, WallTime now,
                                Carrier carrier = Carrier::kLink);

 private:
  using Sender = std::pair<std::string, Carrier>;

  struct Partial {
    link::UploadId id;
    uint64_t size = 0;
    std::string bytes;
    uint64_t turn = 0;  // When it last grew.
  };

  // The answer, if it does not depend on the bytes.
  Result<std::optional<link::Receipt>> Screen(const std::string& agent_id, const link::Chunk& chunk,
                                              WallTime now);
  Result<link::Receipt> Commit(const std::string& agent_id, const link::Chunk& chunk,
                               const std::string& bytes, WallTime now);

  // The bytes so far of the upload that `chunk` belongs to.
  std::string Take(const Sender& sender, const link::Chunk& chunk);
  void Keep(const Sender& sender, const link::Chunk& chunk, std::string bytes);

  Store& store_;
  const size_t budget_;
  std::mutex mutex_;
  std::map<Sender, Partial> partials_;
  size_t held_ = 0;
  uint64_t turns_ = 0;
};

}  // namespace sonde
