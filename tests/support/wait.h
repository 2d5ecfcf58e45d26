#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace sonde {

// Polls until `condition` holds. The timeout only bounds a failing test, so it is generous.
[[nodiscard]] inline bool WaitUntil(const std::function<bool()>& condition,
                                    std::chrono::seconds timeout = std::chrono::seconds(120)) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

}  // namespace sonde
