#include "controller/fleet/connection.h"

#include "base/random.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr size_t kMaxOpenQuestions = 64;

}  // namespace

Connection::Connection(std::shared_ptr<WebSocketPeer> peer)
    : peer_(std::move(peer)), id_(ToHex(RandomBytes(16))) {}

Status Connection::SendWanted(const std::function<Result<link::Wanted>()>& read) {
  const std::lock_guard lock(wanted_mutex_);
  SONDE_ASSIGN(link::Wanted wanted, read());
  Send(std::move(wanted));
  return {};
}

void Connection::AskForProcesses(ProcessesCallback callback) {
  ProcessesCallback oldest;
  {
    const std::lock_guard lock(questions_mutex_);
    if (questions_.size() == kMaxOpenQuestions) {
      oldest = std::move(questions_.extract(questions_.begin()).mapped());
    }
    questions_[++last_question_] = std::move(callback);
    Send(link::ListProcessesRequest{last_question_});
  }
  if (oldest) {
    oldest(Fail(ErrorKind::kUnavailable, "the agent has {} requests to answer", kMaxOpenQuestions));
  }
}

void Connection::OnProcessList(link::ProcessList list) {
  std::unique_lock lock(questions_mutex_);
  const auto question = questions_.extract(list.request);
  lock.unlock();
  if (question) question.mapped()(std::move(list));
}

void Connection::Close() {
  peer_->Close();
  std::unique_lock lock(questions_mutex_);
  const auto open = std::exchange(questions_, {});
  lock.unlock();
  for (const auto& [request, callback] : open) {
    callback(Fail(ErrorKind::kUnavailable, "the agent went offline"));
  }
}

}  // namespace sonde
