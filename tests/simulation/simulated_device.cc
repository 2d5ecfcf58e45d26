#include "tests/simulation/simulated_device.h"

#include <array>

#include "net/token.h"
#include "profile/builder.h"
#include "profile/encoding.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

constexpr Duration kWindow = 10s;

// With `ballast` functions whose names do not compress, its upload takes several chunks.
std::string EncodeTree(World& world, const std::string& function, int ballast) {
  ProfileBuilder builder;
  const auto add = [&](const std::string& name) {
    builder.AddStack(std::array{builder.InternFrame({name})}, kNoLabels,
                     std::array<int64_t, 2>{1, 1});
    ++builder.quality().samples;
  };
  add(function);
  for (int i = 0; i < ballast; ++i) {
    std::string name;
    while (name.size() < 1000) name += std::to_string(world.Number(UINT64_MAX));
    add(name);
  }
  return Must(EncodeProfile(std::move(builder).Finish()));
}

}  // namespace

SimulatedDevice::SimulatedDevice(World& world, SimulatedController& controller, std::string name,
                                 std::string spool_path, DeviceLimits limits)
    : world_(world),
      controller_(controller),
      name_(std::move(name)),
      spool_path_(std::move(spool_path)),
      limits_(limits) {
  Reboot();
  Start();
}

void SimulatedDevice::Start() {
  if (process_) return;
  process_ = NewLifetime();
  epoch_ = 1 + world_.Number(uint64_t{1} << 62);
  spool_.emplace(Must(Spool::Open(spool_path_, limits_.quota)));
  const SchedulerOptions scheduler{.epoch = epoch_,
                                   .boot_id = boot_id_,
                                   .spool_age = limits_.spool_age,
                                   .daily_bytes = limits_.daily_bytes,
                                   .wall_now = [this] { return world_.now() + skew_; }};
  dispatcher_.emplace(DispatcherOptions{scheduler, {.seed = world_.Number(UINT64_MAX)}}, *spool_,
                      static_cast<SchedulerEffects&>(*this), static_cast<PlannerEffects&>(*this));
  Advance();
  Connect();
}

void SimulatedDevice::Kill() {
  if (const auto link = std::exchange(link_, nullptr)) link->Sever();
  welcomed_ = false;
  process_ = timer_ = dialling_ = nullptr;
  recordings_.clear();
  dispatcher_.reset();
  spool_.reset();
}

void SimulatedDevice::Reboot() {
  Kill();
  boot_id_ = std::to_string(world_.Number(UINT64_MAX));
  booted_ = world_.now();
  // Without a battery, the clock starts in 1970.
  skew_ = world_.OneIn(2) ? -world_.now().time_since_epoch() : 0s;
}

void SimulatedDevice::SetReachable(bool reachable) {
  reachable_ = reachable;
  if (link_ && !reachable) link_->Sever();
  if (!link_ && process_) Connect();
}

void SimulatedDevice::Connect() {
  dialling_ = NewLifetime();
  if (!reachable_) return;
  link_ = controller_.Accept(
      {dialling_, [this](const auto& message) { OnMessage(message); }, [this] { OnClosed(); }});
  if (!link_) return world_.After(world_.Between(30s, 60s), dialling_, [this] { Connect(); });
  if (lineage_.empty() || lineage_.back() != epoch_) lineage_.push_back(epoch_);
  if (lineage_.size() > 32) lineage_.erase(lineage_.begin());
  link_->SendToController(link::Hello{
      .secret = HashSecret(name_),
      .name = name_,
      .samplers = {"bpf"},
      .epoch = epoch_,
      .boot_id = boot_id_,
      .boot_time = BootAt(world_.now()),
      .notices = dispatcher_->Notices(),
      .features = {std::string(link::kFeatureStartAt), std::string(link::kFeaturePlans)},
      .lineage = lineage_,
      .wall_time = world_.now() + skew_});
}

void SimulatedDevice::OnMessage(const link::Message& message) {
  if (const auto* problem = std::get_if<link::Problem>(&message)) {
    if (problem->code != link::Problem::Code::kOther) FAIL(name_ << ": " << problem->message);
  }
  welcomed_ = welcomed_ || std::holds_alternative<link::Welcome>(message);
  if (!welcomed_) return;
  dispatcher_->OnMessage(message);
  Advance();
}

void SimulatedDevice::OnClosed() {
  link_.reset();
  if (std::exchange(welcomed_, false)) dispatcher_->OnDisconnected();
  Advance();
  dialling_ = NewLifetime();
  world_.After(world_.Between(250ms, 10s), dialling_, [this] { Connect(); });
}

void SimulatedDevice::Advance() {
  const BootTime now = BootAt(world_.now());
  timer_ = NewLifetime();
  if (const auto next = dispatcher_->Advance(now)) {
    // As a real timer, it is a little late.
    world_.After(std::max(*next - now, Duration(0)) + 1ms, timer_, [this] { Advance(); });
  }
}

void SimulatedDevice::Send(const link::Message& message) {
  if (welcomed_) link_->SendToController(message);
}

Result<std::string> SimulatedDevice::StartRecording(const link::RunOrder& order,
                                                    RecordingOptions /*options*/) {
  if (!recorded_.try_emplace(order.session).second) FAIL(name_ << " started a run twice");
  if (world_.OneIn(40)) return Fail(ErrorKind::kFailure, "the sampler did not load");
  recordings_[order.session] = {world_.now(), world_.now(), order.duration, world_.OneIn(10)};
  AwaitWindow(order.session);
  return std::string("bpf");
}

void SimulatedDevice::StopRecording(const std::string& session) {
  const auto found = recordings_.find(session);
  if (found == recordings_.end()) return;
  found->second.lifetime = NewLifetime();
  world_.After(1ms, found->second.lifetime, [this, session] {
    CloseWindow(session);
    EndRecording(session, RecordingEnd::Reason::kStopped);
  });
}

void SimulatedDevice::AwaitWindow(const std::string& session) {
  const Recording& recording = recordings_.at(session);
  const Duration left = recording.started + recording.duration - world_.now();
  const bool last = !recording.stuck && left <= kWindow;
  world_.After(last ? left : kWindow, recording.lifetime, [this, session, last] {
    CloseWindow(session);
    if (last) return EndRecording(session, RecordingEnd::Reason::kDuration);
    AwaitWindow(session);
    Advance();
  });
}

void SimulatedDevice::CloseWindow(const std::string& session) {
  Recording& recording = recordings_.at(session);
  if (world_.now() > recording.started + recording.duration + Scheduler::kGrace + 1s) {
    FAIL("a recording of " << name_ << " outlived its deadline");
  }
  const WallTime start = std::exchange(recording.window_start, world_.now());
  const std::string function = fmt::format("{}{} of {}", kWindowPrefix, ++windows_, name_);
  recorded_[session].push_back({function, start});
  const std::string cut = EncodeTree(world_, function, world_.OneIn(12) ? 40 : 0);
  dispatcher_->OnWindow(session, EncodedWindow{BootAt(start), BootAt(world_.now()), start + skew_,
                                               cut + std::string(limits_.tree_bytes, ' '), cut});
}

void SimulatedDevice::EndRecording(const std::string& session, RecordingEnd::Reason reason) {
  recordings_.erase(session);
  dispatcher_->OnEnd(session, RecordingEnd{reason, true});
  Advance();
}

}  // namespace sonde
