#include "tests/agent/plans/device.h"

#include "tests/support/test.h"

namespace sonde {

using namespace std::chrono_literals;

link::Plan Schedule(Duration every, Duration jitter) {
  return {.id = "s", .name = "regular", .run = {.duration = 30s}, .every = every, .jitter = jitter};
}

link::Plan CpuTrigger() {
  return {.id = "t",
          .name = "hot",
          .run = {.target = "name", .target_value = "server"},
          .condition = "cpu",
          .threshold = 800,
          .sustained = 5s,
          .cooldown = 10min};
}

void Device::Restart(Duration down) {
  now += down;
  age += down;
  ends.clear();
  unanswered.clear();
  if (options.scheduler.boot_id.empty()) options.scheduler.boot_id = "first";
  options.planner.seed = ++options.scheduler.epoch;
  dispatcher = std::make_unique<Dispatcher>(options, spool, *this, *this);
  Advance();
}

void Device::Reboot() {
  now = {};
  options.scheduler.boot_id = fmt::format("boot {}", options.scheduler.epoch);
  Restart(5s);
}

void Device::Pass(Duration time) {
  for (const BootTime until = now + time; now < until;) {
    BootTime then = std::min(until, next.value_or(until));
    if (then <= now) FAIL("the dispatcher asks to be called again at once");
    for (const auto& [session, end] : ends) then = std::min(then, end);
    for (Process& process : processes) {
      process.usage.cpu_time += duration_cast<Duration>((then - now) * process.load);
    }
    age += then - now;
    now = then;
    for (const auto& [session, end] : std::map(ends)) {
      if (end > now) continue;
      ends.erase(session);
      dispatcher->OnWindow(session, EncodedWindow{now, now, {}, "window", "window"});
      dispatcher->OnEnd(session, RecordingEnd{.matched = true});
    }
    Advance();
  }
}

void Device::Receive(const link::Message& message) {
  dispatcher->OnMessage(message);
  Advance();
}

void Device::Give(const std::vector<link::Plan>& plans) {
  Connect(plans);
  dispatcher->OnDisconnected();
  unanswered.clear();
  Advance();
}

void Device::Serve() {
  using State = link::Receipt::State;
  while (!unanswered.empty()) {
    for (const link::Message& message : std::exchange(unanswered, {})) {
      if (const auto* report = std::get_if<link::RunReport>(&message)) {
        Receive(link::RunClosed{report->session});
        continue;
      }
      const auto& chunk = std::get<link::Chunk>(message);
      if (chunk.bytes.size() == chunk.size) committed[chunk.id] = chunk;
      Receive(link::Receipt{chunk.id,
                            committed.contains(chunk.id) ? State::kCommitted : State::kPartial});
    }
  }
}

link::AgentStatus Device::LatestStatus() {
  Pass(Dispatcher::kStatusPause);
  return statuses.at(statuses.size() - 1);
}

void Device::Send(const link::Message& message) {
  if (const auto* status = std::get_if<link::AgentStatus>(&message)) statuses.push_back(*status);
  if (std::holds_alternative<link::Chunk>(message)) unanswered.push_back(message);
  if (const auto* report = std::get_if<link::RunReport>(&message)) {
    reports[report->session] = *report;
    if (report->origin && report->phase == link::RunPhase::kFinished) unanswered.push_back(message);
  }
}

Result<std::string> Device::StartRecording(const link::RunOrder& order, RecordingOptions) {
  if (!sampler_failure.empty()) return Fail("{}", sampler_failure);
  started.push_back({now, age, order});
  ends[order.session] = now + order.duration;
  return "bpf";
}

std::vector<ProcessUsage> Device::ReadUsage(const Target&) {
  ++readings;
  std::vector<ProcessUsage> usage;
  usage.reserve(processes.size());
  for (const Process& process : processes) usage.push_back(process.usage);
  return usage;
}

Status Device::StartLookBack(uint64_t id, RecordingOptions asked) {
  look_back_starts.push_back(now);
  if (!sampler_failure.empty()) return Fail("{}", sampler_failure);
  look_back = id;
  look_back_options = std::move(asked);
  return {};
}

}  // namespace sonde
