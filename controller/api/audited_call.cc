#include "controller/api/audited_call.h"

#include <atomic>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/log.h"
#include "controller/api/json_reading.h"
#include "controller/auth/audit.h"

namespace sonde {
namespace {

namespace json = boost::json;

// Each value is clipped by itself, so that a long one cannot push another out.
std::string Summarize(const Route& route, const Call& call) {
  std::string summary;
  const auto add = [&](std::string_view name, std::string_view value) {
    summary += fmt::format("{}{}={}", summary.empty() ? "" : " ", name, ForAudit(value));
  };
  for (const auto& [name, value] : call.query) add(name, json::serialize(json::value(value)));
  const std::string& body = call.request.body;
  if (body.empty()) return summary;
  if (route.body_kind == BodyKind::kJson) {
    if (const Result<json::object> fields = ParseObject(body, route.body)) {
      for (const auto& field : *fields) add(field.key(), json::serialize(field.value()));
      return summary;
    }
  }
  // What is not understood could be anything, a secret too.
  add("bytes", std::to_string(body.size()));
  return summary;
}

// A form sends one at each pause in typing, and they would bury the entries that matter.
bool IsDryRun(const Route& route, const Call& call) {
  if (route.body_kind != BodyKind::kJson) return false;
  const Result<json::object> fields = ParseObject(call.request.body, route.body);
  const json::value* flag = fields ? fields->if_contains("dry_run") : nullptr;
  return flag != nullptr && flag->is_bool() && flag->get_bool();
}

std::string IdIn(const HttpResponse& response) {
  json::error_code code;
  const json::value answer = json::parse(response.body, code);
  const json::value* id = answer.is_object() ? answer.get_object().if_contains("id") : nullptr;
  return id != nullptr && id->is_string() ? ForAudit(id->get_string()) : "";
}

class AuditedResponder final : public Responder {
 public:
  AuditedResponder(AuditStore& audit, int64_t position, std::shared_ptr<Responder> client)
      : audit_(audit), position_(position), client_(std::move(client)) {}

  void Send(HttpResponse response) override {
    if (!concluded_.exchange(true)) {
      const Status stored = audit_.Conclude(position_, response.status, IdIn(response));
      if (!stored)
        Log(LogLevel::kError, "cannot finish an audit entry: {}", stored.error().message);
    }
    client_->Send(std::move(response));
  }

  void SendAfter(Duration delay, HttpResponse response) override {
    client_->SendAfter(delay, std::move(response));
  }

 private:
  AuditStore& audit_;
  const int64_t position_;
  const std::shared_ptr<Responder> client_;
  std::atomic<bool> concluded_ = false;
};

}  // namespace

Status BeginAudit(const Route& route, Call& call) {
  if (IsDryRun(route, call)) return {};
  AuditStore& audit = call.services.store.credentials().audit();
  SONDE_ASSIGN(const int64_t position,
               audit.Add(EntryOf(call.caller, route.audit, call.id, Summarize(route, call),
                                 call.services.now())));
  call.responder = std::make_shared<AuditedResponder>(audit, position, std::move(call.responder));
  return {};
}

}  // namespace sonde
