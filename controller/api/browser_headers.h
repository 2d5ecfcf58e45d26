// What a browser's headers say of a request, and the sign-in cookie. Pure functions.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/duration.h"
#include "net/http.h"

namespace sonde {

// Refuses, as kDenied, what a page of another origin made a browser send.
Status CheckSameOrigin(const HttpRequest& request);

// Whether the cookie needs the Secure attribute, which is always but on plain HTTP to loopback.
// Fails for plain HTTP to another host, where the browser would drop the cookie without a word.
Result<bool> NeedsSecureCookie(const HttpRequest& request);

// The cookie is named after the controller's pin, since all ports of a host share their cookies.
std::optional<std::string_view> FindCookie(const HttpRequest& request, std::string_view pin);

// A Set-Cookie header. It has no Path, so that the browser takes the folder of the route that sets
// it, with whatever prefix a proxy has added. No `life` deletes the cookie.
HttpFields SetCookie(std::string_view pin, std::string_view secret, Duration life, bool secure);

}  // namespace sonde
