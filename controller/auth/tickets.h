// Lets a browser act for a token without holding it. A ticket is a random secret, of which only the
// hash is stored. It works no longer than its token does. Any thread may call it.
#pragma once

#include <string>
#include <string_view>

#include "controller/auth/credentials.h"
#include "controller/store/ticket_store.h"

namespace sonde {

inline constexpr Duration kLinkLife = std::chrono::minutes(15);
inline constexpr Duration kCookieLife = std::chrono::hours(12);

struct IssuedTicket {
  std::string secret;
  WallTime expires;
};

// It has no state of its own, so it can be made where it is needed.
class Tickets {
 public:
  Tickets(Store& store, Credentials& credentials)
      : store_(store.credentials().tickets()), credentials_(credentials) {}

  Result<IssuedTicket> Issue(TicketKind kind, const Caller& caller, WallTime now) const;

  // Accepts a cookie any number of times, and a link once.
  Result<SignIn> Present(TicketKind kind, std::string_view secret, WallTime now) const;

  Status EndCookie(std::string_view secret) const;

 private:
  TicketStore& store_;
  Credentials& credentials_;
};

}  // namespace sonde
