// Reads one HTTP/1 message from bytes as they come. It stops after the head, so that its caller can
// decide whether to take the body.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/result.h"
#include "net/http.h"

namespace sonde {

struct HttpMessage {
  std::string method;  // Of a request.
  std::string target;  // Of a request.
  int status = 0;      // Of a response.
  HttpFields headers;
  std::optional<uint64_t> content_length;
  bool keep_alive = false;
  bool upgrade = false;
  std::string body;  // As much as has come.
};

class HttpParser {
 public:
  static std::unique_ptr<HttpParser> ForRequest(size_t max_head);
  static std::unique_ptr<HttpParser> ForResponse(size_t max_head);
  virtual ~HttpParser() = default;

  // Takes what it can from the front of `input`. Errors are kLimit for a head that is too long, and
  // kInvalid. The caller limits the body.
  virtual Status Feed(std::string& input) = 0;

  // The stream has ended, which is how some responses end.
  virtual Status Finish() = 0;

  virtual bool has_head() const = 0;
  virtual bool done() const = 0;
  virtual HttpMessage& message() = 0;
};

}  // namespace sonde
