// Works through RefineOrders: cuts one window at a time afresh from the spool. It stores nothing,
// since a cut comes out the same each time. One thread at a time may use it.
#pragma once

#include <optional>
#include <vector>

#include "agent/spool/spool.h"
#include "schema/link_message.h"

namespace sonde {

class Refiner {
 public:
  explicit Refiner(Spool& spool) : spool_(spool) {}

  // Keeps the progress of those that it already has.
  void OnOrders(const std::vector<link::RefineOrder>& orders);
  // The connection has ended. An order that was reported starts over if it comes again.
  void Reset();
  // The controller may have lost what it acknowledged.
  void StartOver();

  struct Step {
    // A refined cut, or a pending window that must arrive before its refinement.
    std::optional<link::Chunk> upload;
    bool more = false;  // There is no upload, but there is work left.
  };
  // Decodes at most one window. It gives the same upload until that is answered.
  Result<Step> Next();
  void OnAnswer(const link::Chunk& upload, const link::Receipt& receipt);

  std::vector<link::RefineReport> TakeReports() { return std::exchange(reports_, {}); }

 private:
  struct Job {
    link::RefineOrder order;
    link::UploadId done;  // The last window dealt with.
    uint32_t refined = 0;
    uint32_t failed = 0;
    std::string failure;  // Of the last of those.
    bool reported = false;
  };

  Result<Step> Work(Job& job);
  void Finish(Job& job, const std::optional<StoredRun>& run);

  Spool& spool_;
  std::vector<Job> jobs_;
  std::vector<link::RefineReport> reports_;
};

}  // namespace sonde
