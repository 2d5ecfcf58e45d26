// A JSON value from the controller. What is missing, or of another type, reads as empty, zero or
// false, so that an answer from a later release cannot crash us. Immutable.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace boost::json {
class value;
}

namespace sonde {

class Json {
 public:
  static Result<Json> Parse(std::string_view text);

  Json operator[](std::string_view key) const;
  std::vector<std::string> Keys() const;
  std::vector<Json> Items() const;
  std::string Text() const;
  int64_t Integer() const;
  double Number() const;
  bool IsTrue() const;
  bool IsNull() const;  // Or missing.

  std::string Serialize() const;  // On one line.

 private:
  explicit Json(std::shared_ptr<const boost::json::value> value) : value_(std::move(value)) {}

  std::shared_ptr<const boost::json::value> value_;  // Never null; keeps its document alive.
};

// `text` as a JSON string, with its quotes.
std::string JsonText(std::string_view text);

}  // namespace sonde
