// The files of the web console, which anyone may have: they hold no data. Any thread may call it.
#pragma once

#include <optional>

#include "net/http.h"

namespace sonde {

// Empty unless `head` asks for one of them.
std::optional<HttpResponse> ConsoleResponse(const HttpRequest& head);

}  // namespace sonde
