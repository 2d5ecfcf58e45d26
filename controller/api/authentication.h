// Tells who sends a request, and what to answer a stranger. Any thread may call these.
#pragma once

#include "controller/api/services.h"
#include "controller/auth/credentials.h"
#include "net/http.h"

namespace sonde {

inline constexpr std::string_view kSendToken =
    "send a token, as in \"Authorization: Bearer TOKEN\"";

// By its bearer token, or else by the console's cookie. A change by cookie that lacks the console's
// header is kDenied.
Result<SignIn> AuthenticateRequest(Services& services, const HttpRequest& head);

// The answer to a `sign_in` that was not accepted. Counts a guess against the sender's address.
HttpResponse RefuseSignIn(Services& services, const HttpRequest& head, const SignIn& sign_in);

}  // namespace sonde
