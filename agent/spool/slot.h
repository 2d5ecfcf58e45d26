// One process's part of a data folder that many share: DATA/processes/NAME, with an identity and a
// spool. One thread at a time may use a slot.
//
// Its lock is the kind that belongs to a process, so a child of fork does not keep its parent's
// slot locked.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "agent/spool/spool.h"
#include "base/result.h"
#include "base/unique_fd.h"

namespace sonde {

class Slot {
 public:
  // A new one, and `data` too if need be.
  static Result<std::unique_ptr<Slot>> Create(const std::string& data);

  // The names of all, whether or not their processes have ended.
  static std::vector<std::string> List(const std::string& data);

  // Null while a process has it.
  static std::unique_ptr<Slot> TakeOver(const std::string& data, const std::string& name);

  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot();

  std::string identity_path() const { return path_ + "/identity"; }

  // `quota` is for all slots together. The spool must not outlive this.
  Result<Spool> OpenSpool(int64_t quota) const;

  // Since the slot was made.
  Duration Age() const;

  // Deletes its files.
  void Remove() const;

 private:
  Slot(const std::string& data, const std::string& name);

  Status Lock();
  Spool::Neighbours MeasureNeighbours() const;

  const std::string root_;
  const std::string name_;
  const std::string path_;
  std::atomic<uint64_t>* claim_ = nullptr;
  UniqueFd lock_;
};

}  // namespace sonde
