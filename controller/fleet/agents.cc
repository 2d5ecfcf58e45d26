#include "controller/fleet/agents.h"

#include <functional>

#include "base/text.h"

namespace sonde {
namespace {

constexpr int64_t kBatch = 1000;
constexpr size_t kMaxFactSize = 1024;
constexpr size_t kMaxProcessSize = 160;
constexpr size_t kMaxListSize = 32;
constexpr size_t kMaxPlanStates = 128;
constexpr Duration kCopyNoticeKept = std::chrono::days(30);

Status CheckText(std::string_view what, const std::string& text, size_t limit) {
  if (text.size() <= limit && ToValidUtf8(text) == text) return {};
  return Fail(ErrorKind::kInvalid, "{} {} is not UTF-8 of at most {} bytes", what, Quote(text),
              limit);
}

std::string Clipped(std::string_view text) { return ToValidUtf8(ClipUtf8(text, kMaxFactSize)); }

std::vector<std::string> Clipped(const std::vector<std::string>& list) {
  std::vector<std::string> kept;
  for (size_t i = 0; i < list.size() && i < kMaxListSize; ++i) kept.push_back(Clipped(list[i]));
  if (list.size() > kept.size()) kept.push_back(fmt::format("{} more", list.size() - kept.size()));
  return kept;
}

Result<std::vector<AgentRecord>> Scan(Store& store, int64_t position, size_t limit,
                                      const std::function<bool(const AgentRecord&)>& wanted) {
  std::vector<AgentRecord> found;
  while (true) {
    SONDE_ASSIGN(auto batch, store.fleet().ListAgents(position, kBatch));
    for (AgentRecord& agent : batch) {
      if (found.size() == limit) return found;
      position = agent.position;
      if (wanted(agent)) found.push_back(std::move(agent));
    }
    if (batch.size() < kBatch) return found;
  }
}

}  // namespace

Result<AgentFacts> FactsOf(const link::Hello& hello) {
  if (hello.name.empty()) return Fail(ErrorKind::kInvalid, "an agent needs a name");
  SONDE_TRY(CheckText("the name", hello.name, kMaxLabelValueSize));
  SONDE_TRY(CheckText("the process", hello.process, kMaxProcessSize));
  if (hello.labels.size() > kMaxLabels) {
    return Fail(ErrorKind::kInvalid, "an agent can have at most {} labels", kMaxLabels);
  }
  for (const auto& [key, value] : hello.labels) {
    if (key.empty()) return Fail(ErrorKind::kInvalid, "a label needs a key");
    if (key == "agent" || key == "agent_id") {
      return Fail(ErrorKind::kInvalid,
                  "the controller sets the label {}; use another key, or --name", Quote(key));
    }
    SONDE_TRY(CheckText("the label key", key, kMaxLabelKeySize));
    SONDE_TRY(CheckText("the label value", value, kMaxLabelValueSize));
  }
  return AgentFacts{.name = hello.name,
                    .labels = hello.labels,
                    .release = Clipped(hello.release),
                    .hostname = Clipped(hello.hostname),
                    .kernel = Clipped(hello.kernel),
                    .architecture = Clipped(hello.architecture),
                    .samplers = Clipped(hello.samplers),
                    .notices = Clipped(hello.notices),
                    .embedded = hello.embedded,
                    .leftover = hello.leftover,
                    .durable = hello.durable,
                    .boot_id = hello.boot_id,
                    .process = hello.process,
                    .features = Clipped(hello.features)};
}

link::AgentStatus Bounded(link::AgentStatus status) {
  if (status.plans.size() > kMaxPlanStates) {
    status.notices.push_back(
        fmt::format("only {} of its {} plans are shown", kMaxPlanStates, status.plans.size()));
    status.plans.resize(kMaxPlanStates);
  }
  status.notices = Clipped(status.notices);
  for (link::PlanState& plan : status.plans) {
    plan.plan = Clipped(plan.plan);
    plan.problem = Clipped(plan.problem);
  }
  return status;
}

std::vector<std::string> NoticesOf(const AgentRecord& agent, WallTime now) {
  std::vector<std::string> notices = agent.facts.notices;
  if (agent.copy_seen && now < *agent.copy_seen + kCopyNoticeKept) {
    notices.push_back(fmt::format(
        "another copy of its data folder claimed this identity at {}, and was turned away; "
        "leave the data folder out of device images",
        FormatTime(*agent.copy_seen)));
  }
  return notices;
}

Labels LabelsOfAgent(const std::string& name, const AgentLabels& own) {
  Labels labels(own.begin(), own.end());
  labels["agent"] = name;
  return labels;
}

Result<std::vector<AgentRecord>> SelectAgents(Store& store, const Selector& selector,
                                              int64_t position, size_t limit) {
  return Scan(store, position, limit, [&](const AgentRecord& agent) {
    Labels labels = LabelsOfAgent(agent.facts.name, agent.facts.labels);
    labels["agent_id"] = agent.id;
    return selector.Matches(labels);
  });
}

Result<AgentRecord> FindAgent(Store& store, std::string_view id_or_name) {
  SONDE_ASSIGN(auto by_id, store.fleet().FindAgent(id_or_name));
  if (by_id) return *std::move(by_id);
  const auto has_name = [&](const AgentRecord& agent) { return agent.facts.name == id_or_name; };
  SONDE_ASSIGN(auto named, Scan(store, 0, 2, has_name));
  if (named.empty()) return Fail(ErrorKind::kNotFound, "there is no agent {}", Quote(id_or_name));
  if (named.size() > 1) {
    return Fail(ErrorKind::kConflict, "several agents are called {}; use an id", Quote(id_or_name));
  }
  return std::move(named.front());
}

}  // namespace sonde
