// The headers and statuses of the API's answers. Any thread may call these.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "net/http.h"

namespace sonde {

HttpResponse BodyResponse(int status, std::string_view media_type, std::string body,
                          HttpFields headers = {});
HttpResponse JsonResponse(int status, std::string json, HttpFields headers = {});

// A problem document, with the status that fits the error's kind. Logs a fault of our own.
HttpResponse ErrorResponse(const Error& error);

}  // namespace sonde
