#include "tests/simulation/simulated_link.h"

#include "tests/support/test.h"

namespace sonde {

using namespace std::chrono_literals;

void SimulatedLink::SendToController(const link::Message& message) {
  Carry(last_up_, [this, bytes = link::Encode(message)] { controller_->OnMessage(bytes); });
}

void SimulatedLink::Send(std::string message) {
  Carry(last_down_, [this, decoded = Must(link::Decode(message))] {
    if (!device_.alive.expired()) device_.message(decoded);
  });
}

void SimulatedLink::Close() {
  world_.After(last_down_ - world_.now(), [self = shared_from_this()] { self->Sever(); });
}

void SimulatedLink::Sever() {
  if (std::exchange(severed_, true)) return;
  world_.After(world_.Between(0s, 80s), [self = shared_from_this()] {
    if (const auto controller = std::exchange(self->controller_, nullptr)) controller->OnClose();
  });
  world_.After(world_.Between(0s, 60s), [self = shared_from_this()] {
    if (!self->device_.alive.expired()) self->device_.closed();
  });
}

void SimulatedLink::LoseController() {
  Sever();
  controller_.reset();
}

void SimulatedLink::Carry(WallTime& last_arrival, const std::function<void()>& deliver) {
  if (severed_) return;
  const bool greeting = ++carried_ <= 2;
  if (world_.stormy && world_.OneIn(60)) {
    // Harsher than TCP, which would let nothing overtake the lost message.
    if (greeting || world_.OneIn(2)) return Sever();
    return world_.After(world_.Between(0s, 40s), [self = shared_from_this()] { self->Sever(); });
  }
  const int copies = world_.stormy && !greeting && world_.OneIn(25) ? 2 : 1;
  for (int copy = 0; copy < copies; ++copy) {
    last_arrival = std::max(last_arrival, world_.now() + world_.Between(1ms, kLongestDelay));
    world_.After(last_arrival - world_.now(), [self = shared_from_this(), deliver] {
      if (!self->severed_) deliver();
    });
  }
}

}  // namespace sonde
