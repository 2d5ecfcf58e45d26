#include "agent/link/controller_link.h"

#include "base/log.h"
#include "base/random.h"

namespace sonde {
namespace {

constexpr Duration kWelcomeTimeout = std::chrono::minutes(1);
constexpr size_t kLineageKept = 32;

}  // namespace

ControllerLink::ControllerLink(EventLoop& loop, LinkOptions options, std::string identity_path,
                               Identity identity, LinkCallbacks callbacks)
    : loop_(loop),
      options_(std::move(options)),
      identity_path_(std::move(identity_path)),
      identity_(std::move(identity)),
      callbacks_(std::move(callbacks)),
      timer_(loop),
      backoff_(options_.heartbeat),
      enrolling_(!identity_.enrolled),
      offered_(!identity_.lineage.empty()) {
  timer_.Set({}, [this] { Connect(); });
}

void ControllerLink::Send(const link::Message& message) {
  if (connected()) client_->Send(link::Encode(message));
}

void ControllerLink::Close() {
  closed_ = true;
  if (connected()) return client_->Close();
  Drop();
}

void ControllerLink::Connect() {
  if (!options_.proxy_warning.empty()) {
    Log(LogLevel::kWarning, "{}", std::exchange(options_.proxy_warning, {}));
  }
  const Endpoint endpoint{
      .url = options_.controller,
      .trust = {.pin = identity_.token.pin, .ca = options_.ca},
      .token = FormatToken(enrolling_ ? options_.join_token.value() : identity_.token),
      .proxy = options_.proxy};
  client_ = WebSocketClient::Connect(
      loop_, endpoint,
      {.path = std::string(link::kLinkPath),
       .max_message = link::kMaxMessageBytes,
       .heartbeat = options_.heartbeat},
      {.open = [this] { OnOpen(); },
       .message = [this](const std::string& bytes) { OnMessage(bytes); },
       .closed = [this](const Error& error, int status) { OnClosed(error, status); }});
}

void ControllerLink::OnOpen() {
  link::Hello hello = callbacks_.hello();
  if (enrolling_) hello.secret = identity_.token.secret;
  offered_ = true;
  if (!hello.embedded) hello.lineage = ExtendLineage(hello.epoch);
  client_->Send(link::Encode(hello));
  timer_.Set(kWelcomeTimeout, [this] { Retry("the controller did not answer the hello"); });
}

// Only starts that reach the controller count, so any number of restarts offline lose no ancestor.
std::vector<uint64_t> ControllerLink::ExtendLineage(uint64_t epoch) {
  if (!identity_.lineage.empty() && identity_.lineage.back() == epoch) return identity_.lineage;
  Identity next = identity_;
  next.lineage.push_back(epoch);
  if (next.lineage.size() > kLineageKept) next.lineage.erase(next.lineage.begin());
  if (const Status stored = StoreIdentity(identity_path_, next); !stored) {
    // The next start would not know this epoch, and would pass for a copy.
    Log(LogLevel::kWarning, "{}", stored.error().message);
    return {};
  }
  identity_ = std::move(next);
  return identity_.lineage;
}

void ControllerLink::OnProblem(const link::Problem& problem) {
  if (problem.code == link::Problem::Code::kRefused) {
    return OnRefused(
        Fail(ErrorKind::kDenied, "the controller refused this agent: {}", problem.message));
  }
  if (problem.code != link::Problem::Code::kDuplicate) {
    return Log(LogLevel::kWarning, "the controller says: {}", problem.message);
  }
  identity_.duplicate = true;
  if (const Status stored = StoreIdentity(identity_path_, identity_); !stored) {
    Log(LogLevel::kWarning, "{}", stored.error().message);
  }
  GiveUp(Fail(ErrorKind::kConflict, "another copy of this data folder has this identity: {}",
              problem.message));
}

void ControllerLink::OnMessage(const std::string& bytes) {
  const Result<link::Message> message = link::Decode(bytes);
  if (!message) {
    Log(LogLevel::kWarning, "the controller sent a {}", message.error().message);
    return client_->Send(
        link::Encode(link::Problem{link::Problem::Code::kMalformed, message.error().message}));
  }
  if (const auto* problem = std::get_if<link::Problem>(&*message)) return OnProblem(*problem);
  if (connected()) return callbacks_.message(*message);
  if (const auto* welcome = std::get_if<link::Welcome>(&*message)) OnWelcome(*welcome);
}

void ControllerLink::OnWelcome(const link::Welcome& welcome) {
  if (welcome.version != link::kVersion) {
    return GiveUp(
        Fail("the controller wants link version {} and this agent speaks {}; upgrade the {}",
             welcome.version, link::kVersion,
             welcome.version > link::kVersion ? "agent" : "controller"));
  }
  timer_.Cancel();
  enrolling_ = false;
  if (!std::exchange(identity_.enrolled, true)) {
    // If this fails the next start enrols the same secret again, which is harmless.
    if (const Status stored = StoreIdentity(identity_path_, identity_); !stored) {
      Log(LogLevel::kWarning, "{}", stored.error().message);
    }
  }
  connected_since_ = BootNow();
  ever_connected_ = true;
  last_complaint_.clear();
  Log(LogLevel::kInfo, "connected to {} as agent {}", options_.controller.ToString(),
      welcome.agent_id);
  callbacks_.connected();
}

void ControllerLink::OnClosed(const Error& error, int status) {
  if (closed_) return Drop();
  if (connected()) return Retry("lost the controller: " + error.message);
  if (error.kind == ErrorKind::kDenied) {
    // The enrolment may have been committed and its Welcome lost, and the join token used up.
    if (status == 401 && enrolling_ && !identity_.enrolled && std::exchange(offered_, false)) {
      enrolling_ = false;
      return Retry("the join token is refused, but this agent may be enrolled already");
    }
    // A controller that was restored from an older backup has never heard of us. One that revoked
    // us answers 403, and would refuse this secret in any case.
    if (status == 401 && !enrolling_ && options_.join_token) {
      enrolling_ = true;
      return Retry("the controller does not know this agent, which will enrol again");
    }
    const char* remedy = enrolling_      ? "use the controller's agent.token, or a new join token"
                         : status == 401 ? "it does not know this agent; pass a join token"
                                         : "this agent has been revoked";
    return OnRefused(Fail(ErrorKind::kDenied, "{}: {}", error.message, remedy));
  }
  // A stranger that answers an enrolled device is most likely a captive portal, which will pass.
  // On the first start it is a mistake that someone is there to see, unless plans run meanwhile.
  if (error.kind == ErrorKind::kConflict && !identity_.enrolled && !options_.has_own_plans) {
    return GiveUp(error);
  }
  if (error.kind == ErrorKind::kInvalid && !ever_connected_) return GiveUp(error);
  Retry(error.message);
}

void ControllerLink::Retry(const std::string& why) {
  // Days offline should not fill the log.
  Log(why == last_complaint_ ? LogLevel::kDebug : LogLevel::kWarning, "{}; will keep trying", why);
  last_complaint_ = why;
  const Duration lasted = connected_since_ ? BootNow() - *connected_since_ : Duration(0);
  const Duration asked = client_->retry_after();
  Drop();
  if (!closed_) timer_.Set(backoff_.Next(lasted, RandomUint64(), asked), [this] { Connect(); });
}

void ControllerLink::OnRefused(const Error& error) {
  if (!options_.has_own_plans || !enrolling_ || identity_.enrolled) return GiveUp(error);
  Log(LogLevel::kError,
      "{}; the plans of this agent's file go on, but it will upload nothing until it is restarted",
      error.message);
  closed_ = true;
  Drop();
}

void ControllerLink::GiveUp(const Error& error) {
  closed_ = true;
  Drop();
  callbacks_.failed(error);
}

void ControllerLink::Drop() {
  timer_.Cancel();
  client_.reset();
  if (std::exchange(connected_since_, std::nullopt)) callbacks_.disconnected();
}

}  // namespace sonde
