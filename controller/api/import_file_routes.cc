// The route that stores a profile file as a session.
#include "controller/api/idempotency.h"
#include "controller/api/routes.h"
#include "controller/api/session_json.h"
#include "controller/sessions/file_import.h"
#include "profile/import_limits.h"

namespace sonde {
namespace {

Status PostFile(const Call& call) {
  FileImport file{.bytes = call.request.body,
                  .name = call.Query("name").value_or("unnamed"),
                  .token_id = call.caller.token_id};
  SONDE_ASSIGN(file.labels, ParseImportLabels(call.Query("labels").value_or("")));
  if (const auto unit = call.Query("folded_unit")) {
    SONDE_ASSIGN(file.folded_unit, FoldedUnitByName(*unit));
  }
  SONDE_ASSIGN(file.idempotency_key, IdempotencyKeyOf(call));
  SONDE_ASSIGN(const Session session, ImportFile(call.services.store, file, call.services.now()));
  SONDE_ASSIGN(std::string json, SessionJson(session, RunsShown::kAll));
  return call.Answer(201, std::move(json), {{"Location", "sessions/" + session.record.id}});
}

}  // namespace

std::vector<Route> ImportFileRoutes() {
  return {{.method = "POST",
           .path = "/api/v1/imports",
           .role = Role::kOperator,
           .handle = PostFile,
           .success = 201,
           .summary = "Stores a profile file, which is the body, as a session",
           .query = {{"name", "string", "What to call it, such as the file's name"},
                     {"folded_unit", "string",
                      "What folded text counts: samples, nanoseconds or bytes"},
                     {"labels", "string", "Labels for every sample: key=value,key=value"}},
           .audit = "session.import",
           .body_kind = BodyKind::kBytes,
           .max_body = kMaxImportBodyBytes,
           .cost = Cost::kHeavy,
           .too_long_advice = kLargeImportAdvice}};
}

}  // namespace sonde
