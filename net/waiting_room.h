// The connections that a server is waiting to hear from. They cost a client nothing, so their
// number is bounded, and the address that has the most is the one that gives way. For one thread.
#pragma once

#include <algorithm>
#include <list>
#include <string>
#include <unordered_map>

namespace sonde {

template <typename Connection>
class WaitingRoom {
 public:
  // One that is waiting already becomes the newest.
  void Enter(Connection* connection, const std::string& address) {
    Leave(connection);
    order_.push_back({connection, address});
    places_[connection] = std::prev(order_.end());
    ++counts_[address];
  }

  void Leave(Connection* connection) {
    const auto place = places_.find(connection);
    if (place == places_.end()) return;
    const std::string& address = place->second->address;
    if (--counts_[address] == 0) counts_.erase(address);
    order_.erase(place->second);
    places_.erase(place);
  }

  size_t size() const { return order_.size(); }

  // The oldest of the address that has the most. The room must not be empty.
  Connection* NextToGo() const {
    size_t most = 0;
    for (const auto& [address, count] : counts_) most = std::max(most, count);
    return std::ranges::find_if(
               order_, [&](const Entry& entry) { return counts_.at(entry.address) == most; })
        ->connection;
  }

 private:
  struct Entry {
    Connection* connection;
    std::string address;
  };

  std::list<Entry> order_;
  std::unordered_map<Connection*, typename std::list<Entry>::iterator> places_;
  std::unordered_map<std::string, size_t> counts_;
};

}  // namespace sonde
