#include "agent/link/refiner.h"

#include <algorithm>

#include "profile/encoding.h"
#include "profile/filter.h"

namespace sonde {
namespace {

Result<std::string> CutAfresh(const Spool::Tree& tree, const link::RefineOrder& order) {
  if (order.upload_nodes == 0 || order.upload_nodes > link::kMaxUploadNodes) {
    return Fail("the number of nodes must be from 1 to {}", link::kMaxUploadNodes);
  }
  SONDE_ASSIGN(const Profile whole, DecodeProfile(tree.bytes, kMaxProfileBytes));
  if (tree.is_cut && !whole.dropped.empty()) {
    return Fail("the spool had room only for the cut that was uploaded");
  }
  const Profile part = Filter(whole, Selector(), order.call_site);
  return EncodeCut(part, order.upload_nodes);
}

}  // namespace

void Refiner::OnOrders(const std::vector<link::RefineOrder>& orders) {
  std::vector<Job> jobs;
  for (const link::RefineOrder& order : orders) {
    const auto known = std::ranges::find(jobs_, order, &Job::order);
    jobs.push_back(known == jobs_.end() ? Job{order} : *known);
  }
  jobs_ = std::move(jobs);
}

void Refiner::Reset() {
  std::erase_if(jobs_, [](const Job& job) { return job.reported; });
  reports_.clear();
}

void Refiner::StartOver() {
  for (Job& job : jobs_) job = {job.order};
}

Result<Refiner::Step> Refiner::Next() {
  for (Job& job : jobs_) {
    if (job.reported) continue;
    SONDE_ASSIGN(Step step, Work(job));
    if (step.upload || step.more) return step;
  }
  return Step{};
}

Result<Refiner::Step> Refiner::Work(Job& job) {
  const std::string& session = job.order.session;
  SONDE_ASSIGN(const std::optional<StoredRun> run, spool_.FindRun(session));
  if (run && run->report.end == link::RunEnd::kNone) return Step{};
  SONDE_ASSIGN(std::optional<link::Chunk> window, spool_.OldestPending(session));
  if (window) return Step{std::move(window)};
  SONDE_ASSIGN(window, spool_.NextOfRun(session, job.done, true));
  if (!window) {
    Finish(job, run);
    return Step{};
  }
  SONDE_ASSIGN(const Spool::Tree tree, spool_.ReadTree(window->id));
  Result<std::string> cut = CutAfresh(tree, job.order);
  if (!cut) {
    job.done = window->id;
    ++job.failed;
    job.failure = cut.error().message;
    return Step{.more = true};
  }
  window->id.cut = job.order.cut;
  window->size = cut->size();
  window->bytes = *std::move(cut);
  window->origin.reset();
  return Step{std::move(window)};
}

void Refiner::OnAnswer(const link::Chunk& upload, const link::Receipt& receipt) {
  for (Job& job : jobs_) {
    if (job.order.session != upload.session || job.order.cut != upload.id.cut) continue;
    job.done = upload.id;
    if (receipt.state == link::Receipt::State::kCommitted) {
      ++job.refined;
    } else {
      ++job.failed;
      job.failure = "the controller rejected it: " + receipt.reason;
    }
  }
}

void Refiner::Finish(Job& job, const std::optional<StoredRun>& run) {
  std::string reason;
  if (!run) {
    reason = "the spool no longer has this run";
  } else if (const uint32_t seen = job.refined + job.failed; seen < run->report.windows) {
    reason = fmt::format("{} of {} windows were evicted from the spool or lost",
                         run->report.windows - seen, run->report.windows);
  }
  if (job.failed != 0) {
    reason += fmt::format("{}{} could not be refined: {}", reason.empty() ? "" : "; ", job.failed,
                          job.failure);
  }
  reports_.push_back({job.order.session, job.order.cut, job.refined, std::move(reason)});
  job.reported = true;
}

}  // namespace sonde
