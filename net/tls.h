// TLS settings for both ends, and the check of a pin. Any thread may call these.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"
#include "net/endpoint.h"

struct ssl_st;
struct ssl_ctx_st;

namespace sonde {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

// With `for_pinned`, that serves the clients that say (by ALPN) that they go by a pin.
Result<TlsContext> MakeServerContext(std::string_view certificate_chain,
                                     std::string_view private_key, TlsContext for_pinned = nullptr);

// Each is for Channel::StartTls, which takes it over.
Result<ssl_st*> NewServerTls(const TlsContext& context);
Result<ssl_st*> NewClientTls(const Trust& trust, const std::string& host);

// Why a call on `tls` has just failed: kConflict for a certificate that is not trusted, and else
// kUnavailable.
Error TlsError(const ssl_st* tls);

}  // namespace sonde
