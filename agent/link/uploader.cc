#include "agent/link/uploader.h"

#include "base/log.h"

namespace sonde {
namespace {

constexpr int kMaxSetbacks = 3;

bool Succeeded(const Status& status) {
  if (!status) Log(LogLevel::kWarning, "cannot upload: {}", status.error().message);
  return status.ok();
}

}  // namespace

void Uploader::Reset() {
  unconfirmed_.clear();
  upload_.reset();
  deadline_.reset();
}

Status Uploader::Load() {
  std::optional<link::Chunk> whole;
  while (!whole && !unconfirmed_.empty()) {
    SONDE_ASSIGN(whole, spool_.NewestCommitted(*unconfirmed_.begin()));
    if (!whole) unconfirmed_.erase(unconfirmed_.begin());
  }
  const bool confirming = whole.has_value();
  if (!confirming) {
    SONDE_ASSIGN(whole, spool_.OldestPending());
  }
  if (!whole) return {};
  std::string bytes = std::exchange(whole->bytes, {});
  upload_ = Upload{*std::move(whole), std::move(bytes), confirming};
  return {};
}

std::optional<link::Chunk> Uploader::Next(BootTime now) {
  if (deadline_ && now < *deadline_) return std::nullopt;
  const bool overdue = deadline_ && upload_;
  deadline_ = now + kPatience;
  if (!upload_ && !Succeeded(Load())) return std::nullopt;
  if (!upload_) {
    deadline_.reset();
    return std::nullopt;
  }
  link::Chunk chunk = upload_->head;
  // A slow link may still be carrying the last chunk, so an overdue one is only asked about.
  upload_->asking = overdue;
  if (overdue) upload_->setbacks = 0;
  if (!overdue && !upload_->confirming) {
    chunk.bytes = upload_->bytes.substr(chunk.offset, link::kChunkBytes);
  }
  return chunk;
}

bool Uploader::Continue(Upload& upload, uint64_t received) {
  // No progress after bytes were sent is the late answer to an earlier question. Acting on it would
  // send every further chunk twice.
  if (received >= upload.head.size || (received == upload.head.offset && !upload.asking)) {
    return false;
  }
  if (received < upload.head.offset) ++upload.setbacks;
  upload.head.offset = received;
  // A controller that keeps forgetting would otherwise be sent the same bytes without a pause.
  return upload.setbacks < kMaxSetbacks;
}

std::optional<Spool::Loss> Uploader::OnReceipt(const link::Receipt& receipt) {
  using State = link::Receipt::State;
  if (!upload_ || receipt.id != upload_->head.id) return std::nullopt;
  if (receipt.state == State::kPartial && !upload_->confirming) {
    if (Continue(*upload_, receipt.received)) deadline_.reset();
    return std::nullopt;
  }

  const std::string session = upload_->head.session;
  const bool confirming = upload_->confirming;
  upload_.reset();
  Status stored;
  if (receipt.state == State::kPartial) stored = spool_.Resend(session);
  if (receipt.state == State::kRejected) stored = spool_.MarkRejected(receipt.id);
  if (receipt.state == State::kCommitted && !confirming) stored = spool_.MarkCommitted(receipt.id);
  if (Succeeded(stored)) {
    if (confirming) unconfirmed_.erase(session);
    deadline_.reset();
  }
  if (receipt.state != State::kRejected) return std::nullopt;
  return Spool::Loss{session, "the controller rejected it: " + receipt.reason};
}

bool Uploader::IsSettled(const std::string& session) {
  // The spool may have evicted the window that is under way, which can still arrive.
  if (unconfirmed_.contains(session) || (upload_ && upload_->head.session == session)) return false;
  const Result<bool> pending = spool_.HasPending(session);
  return pending && !*pending;
}

}  // namespace sonde
