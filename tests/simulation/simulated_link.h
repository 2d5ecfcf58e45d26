// One connection between a device and the controller's real handler. It delays, repeats and drops
// messages. One that has dropped a message is doomed, and each end finds out in its own time.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "net/server.h"
#include "schema/link_message.h"
#include "tests/simulation/world.h"

namespace sonde {

class SimulatedLink final : public WebSocketPeer,
                            public std::enable_shared_from_this<SimulatedLink> {
 public:
  static constexpr Duration kLongestDelay = std::chrono::seconds(2);

  struct DeviceEnd {
    Lifetime::weak_type alive;
    std::function<void(const link::Message&)> message;
    std::function<void()> closed;
  };

  SimulatedLink(World& world, std::shared_ptr<WebSocketHandler> controller, DeviceEnd device)
      : world_(world), controller_(std::move(controller)), device_(std::move(device)) {}

  void SendToController(const link::Message& message);
  // From the controller.
  void Send(std::string message) override;
  void Close() override;

  // Nothing more gets through, not even what is under way.
  void Sever();
  // Likewise, and the controller's end is gone without a call.
  void LoseController();

 private:
  void Carry(WallTime& last_arrival, const std::function<void()>& deliver);

  World& world_;
  std::shared_ptr<WebSocketHandler> controller_;
  DeviceEnd device_;
  WallTime last_up_;
  WallTime last_down_;
  int carried_ = 0;
  bool severed_ = false;
};

}  // namespace sonde
