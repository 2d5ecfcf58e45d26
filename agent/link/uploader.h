// Decides which chunk of the spool goes to the controller next. One is under way at a time, so that
// other messages never wait behind more than that. Its only I/O is the spool, and time is an
// argument. One thread at a time may use it.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "agent/spool/spool.h"
#include "schema/link_message.h"

namespace sonde {

class Uploader {
 public:
  // How long until a missing receipt is asked for, or a failing spool is tried again.
  static constexpr Duration kPatience = std::chrono::seconds(30);

  explicit Uploader(Spool& spool) : spool_(spool) {}

  // Forgets what was under way, because the connection has ended.
  void Reset();

  // Makes sure that the controller still has what it acknowledged of a run, and else sends it
  // again: it may have been restored from a backup. A backup that has the last window has all.
  void Confirm(const std::string& session) { unconfirmed_.insert(session); }

  // The chunk to send now, if any.
  std::optional<link::Chunk> Next(BootTime now);

  // Gives the loss, if the controller rejected a window.
  std::optional<Spool::Loss> OnReceipt(const link::Receipt& receipt);

  // Whether the controller has answered for every window of a run that the spool has.
  bool IsSettled(const std::string& session);

  // When Next has something to do even if no receipt comes. Empty if nothing is under way.
  std::optional<BootTime> deadline() const { return deadline_; }

 private:
  struct Upload {
    link::Chunk head;  // Its offset is where the next chunk starts.
    std::string bytes;
    bool confirming = false;
    bool asking = false;  // The last chunk was a question about an overdue one.
    int setbacks = 0;     // Receipts that went backwards.
  };

  Status Load();
  // Moves to where the controller has got. False if the next chunk should await the deadline.
  static bool Continue(Upload& upload, uint64_t received);

  Spool& spool_;
  std::set<std::string> unconfirmed_;
  std::optional<Upload> upload_;
  std::optional<BootTime> deadline_;
};

}  // namespace sonde
