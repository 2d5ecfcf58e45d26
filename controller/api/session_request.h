// Reads what a request says about a recording. Pure functions, whose errors are kInvalid and name
// the field at fault.
#pragma once

#include <string_view>
#include <vector>

#include "controller/api/json_reading.h"
#include "controller/store/session_store.h"

namespace sonde {

// What to record, which a plan says in the same words as a session.
const std::vector<Parameter>& RecordingFields();
// Reads those of RecordingFields that `object` has, once their types are checked.
Result<SessionRequest> ReadRecording(const boost::json::object& object);

struct SessionPost {
  SessionRequest request;
  bool dry_run = false;
};

// These include the fields that only an answer has, so that a session can be sent back as it is.
const std::vector<Parameter>& SessionFields();
Result<SessionPost> ParseSessionPost(std::string_view body);

}  // namespace sonde
