#include "tests/simulation/simulated_controller.h"

#include <filesystem>

#include "controller/api/agent_link.h"
#include "controller/auth/credentials.h"
#include "controller/sessions/sessions.h"
#include "controller/store/sqlite_store.h"
#include "tests/support/test.h"

namespace sonde {

using namespace std::chrono_literals;

SimulatedController::SimulatedController(World& world, std::string path)
    : world_(world), path_(std::move(path)) {
  Start();
}

SimulatedController::~SimulatedController() { Kill(); }

void SimulatedController::Start() {
  if (running()) return;
  store_ = Must(OpenSqliteStore(path_, {.sync = false}));
  services_ =
      std::make_unique<Services>(*store_, std::string(64, 'a'), [this] { return world_.now(); });
  Must(store_->fleet().DisconnectAbandonedAgents(world_.now()));
  process_ = NewLifetime();
  Tick();
}

void SimulatedController::Kill() {
  for (const auto& weak : std::exchange(links_, {})) {
    if (const auto link = weak.lock()) link->LoseController();
  }
  process_.reset();
  services_.reset();
  store_.reset();
}

void SimulatedController::BackUp() const { std::filesystem::copy_file(path_, path_ + ".backup"); }

void SimulatedController::Restore() const { std::filesystem::rename(path_ + ".backup", path_); }

std::shared_ptr<SimulatedLink> SimulatedController::Accept(SimulatedLink::DeviceEnd device) {
  if (!running()) return nullptr;
  const auto handler = MakeAgentLink(*services_, {Role::kAgent, "agent", "hash of the join token"});
  auto link = std::make_shared<SimulatedLink>(world_, handler, std::move(device));
  handler->OnOpen(link);
  links_.push_back(link);
  return link;
}

void SimulatedController::Tick() {
  Must(services_->sessions.PassTime(world_.now()));
  for (const auto& [session, run] : Must(store_->sessions().ListRunsUnderWay())) {
    CheckDeadline(session, run);
  }
  world_.After(kTick, process_, [this] { Tick(); });
}

// The manual's promise: nobody waits for an agent that is offline for more than five minutes past
// the expiry, the planned end and the disconnection.
void SimulatedController::CheckDeadline(const SessionRecord& session, const RunRecord& run) const {
  if (run.presence.online) return;
  const SessionRequest& request = session.request;
  const WallTime due = session.created + request.start_in.value_or(0s);
  const WallTime deadline =
      std::max({due + request.expires.value_or(0s), run.presence.since,
                std::max(due, run.progress.started.value_or(due)) + request.duration}) +
      5min;
  if (world_.now() > deadline) {
    FAIL("a run of " << run.agent_name << " is still " << NameOf(run.progress.state) << " "
                     << FormatDuration(world_.now() - deadline) << " past its deadline");
  }
}

}  // namespace sonde
