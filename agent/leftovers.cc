#include "agent/leftovers.h"

#include <algorithm>

#include "agent/scheduler/scheduler.h"
#include "agent/spool/slot.h"
#include "base/log.h"

namespace sonde {
namespace {

// A slot that cannot be sent may be for another controller, or of a later release. Its own kind of
// process gets this long to come back, and then it stops taking up the quota.
constexpr Duration kUnsendableKept = std::chrono::days(7);

void GiveUp(const Slot& slot, const Error& error) {
  Log(LogLevel::kWarning, "cannot upload what an earlier process left: {}", error.message);
  if (slot.Age() > kUnsendableKept) slot.Remove();
}

}  // namespace

class Leftovers::Sender final : private SchedulerEffects {
 public:
  Sender(Leftovers& owner, std::string name, std::unique_ptr<Slot> slot, Identity identity,
         Spool spool)
      : owner_(owner),
        name_(std::move(name)),
        slot_(std::move(slot)),
        spool_(std::move(spool)),
        scheduler_({.boot_id = BootId(), .leftover = true}, spool_, *this),
        link_(owner.loop_, owner.options_.link, slot_->identity_path(), std::move(identity),
              {.hello = [this] { return Hello(); },
               .connected = [] {},
               .message = [this](const link::Message& message) { OnMessage(message); },
               .disconnected = [this] { scheduler_.OnDisconnected(); },
               .failed = [this](const Error& error) { Finish(error); }}),
        due_(owner.loop_) {}

 private:
  link::Hello Hello() const {
    link::Hello hello = owner_.hello_();
    hello.process.clear();
    hello.leftover = true;
    hello.features.clear();
    hello.notices = scheduler_.notices();
    return hello;
  }

  void OnMessage(const link::Message& message) {
    scheduler_.OnMessage(message);
    Advance();
  }

  void Advance() {
    const BootTime now = BootNow();
    if (const auto next = scheduler_.Advance(now)) due_.Set(*next - now, [this] { Advance(); });
    if (scheduler_.settled()) Finish({});
  }

  void Finish(const Status& outcome) {
    if (outcome) {
      slot_->Remove();
    } else {
      GiveUp(*slot_, outcome.error());
    }
    // Also after success, so that a slot that cannot be removed is not sent for ever.
    owner_.tried_.insert(name_);
    // Later, because the link is calling us.
    owner_.next_.Set({}, [&owner = owner_] {
      owner.sender_.reset();
      owner.Upload();
    });
  }

  void Send(const link::Message& message) override { link_.Send(message); }

  Result<std::string> StartRecording(const link::RunOrder&, RecordingOptions) override {
    return Fail("the process has ended");
  }

  void StopRecording(const std::string&) override {}

  Leftovers& owner_;
  const std::string name_;
  const std::unique_ptr<Slot> slot_;
  Spool spool_;
  Scheduler scheduler_;
  ControllerLink link_;
  Timer due_;
};

Leftovers::Leftovers(EventLoop& loop, const AgentOptions& options,
                     std::function<link::Hello()> hello)
    : loop_(loop), options_(options), hello_(std::move(hello)), next_(loop) {}

Leftovers::~Leftovers() = default;

void Leftovers::DeleteUnused() {
  for (const std::string& name : Slot::List(options_.data)) {
    const std::unique_ptr<Slot> slot = Slot::TakeOver(options_.data, name);
    if (!slot) continue;
    Result<Spool> spool = slot->OpenSpool(options_.spool_bytes);
    if (!spool) continue;
    if (const Result<bool> used = spool->HasRuns(); used && !*used) slot->Remove();
  }
}

void Leftovers::Upload() {
  if (sender_) return;
  const std::vector<std::string> names = Slot::List(options_.data);
  std::erase_if(tried_,
                [&](const std::string& name) { return std::ranges::count(names, name) == 0; });
  for (const std::string& name : names) {
    std::unique_ptr<Slot> slot =
        tried_.contains(name) ? nullptr : Slot::TakeOver(options_.data, name);
    if (!slot) continue;
    const auto start = [&]() -> Status {
      SONDE_ASSIGN(Spool spool, slot->OpenSpool(options_.spool_bytes));
      SONDE_ASSIGN(const bool used, spool.HasRuns());
      if (!used) {
        slot->Remove();
        return {};
      }
      SONDE_ASSIGN(Identity identity,
                   LoadIdentity(slot->identity_path(), options_.link.join_token));
      sender_ = std::make_unique<Sender>(*this, name, std::move(slot), std::move(identity),
                                         std::move(spool));
      return {};
    };
    if (const Status started = start(); !started) {
      GiveUp(*slot, started.error());
      tried_.insert(name);
    }
    if (sender_) return;
  }
}

}  // namespace sonde
