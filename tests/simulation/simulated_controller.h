// The controller's real parts and database on a virtual clock. It can be killed and restored.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "controller/api/services.h"
#include "controller/store/session_store.h"
#include "tests/simulation/simulated_link.h"

namespace sonde {

class SimulatedController {
 public:
  static constexpr Duration kTick = std::chrono::minutes(2);

  SimulatedController(World& world, std::string path);
  SimulatedController(const SimulatedController&) = delete;
  SimulatedController& operator=(const SimulatedController&) = delete;
  ~SimulatedController();

  void Start();
  void Kill();
  bool running() const { return services_ != nullptr; }

  // Only while it is not running.
  void BackUp() const;
  void Restore() const;

  // Null while it is not running.
  std::shared_ptr<SimulatedLink> Accept(SimulatedLink::DeviceEnd device);

  Services& services() { return *services_; }

 private:
  void Tick();
  void CheckDeadline(const SessionRecord& session, const RunRecord& run) const;

  World& world_;
  const std::string path_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Services> services_;
  std::vector<std::weak_ptr<SimulatedLink>> links_;
  Lifetime process_;
};

}  // namespace sonde
