// The part of the Store that holds what lets a browser act for a token.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/result.h"

namespace sonde {

// A link is exchanged, once, for a cookie. The database holds these numbers.
enum class TicketKind { kLink = 1, kCookie = 2 };

struct TicketRecord {
  std::string token_id;
  WallTime expires;
};

class TicketStore {
 public:
  virtual ~TicketStore() = default;

  virtual Status Add(TicketKind kind, std::string_view secret_hash, const TicketRecord& ticket) = 0;
  virtual Result<std::optional<TicketRecord>> Find(TicketKind kind,
                                                   std::string_view secret_hash) = 0;
  // False if it was not there, so of several callers just one gets true.
  virtual Result<bool> Remove(TicketKind kind, std::string_view secret_hash) = 0;
  virtual Status RemoveExpired(WallTime before) = 0;
};

}  // namespace sonde
