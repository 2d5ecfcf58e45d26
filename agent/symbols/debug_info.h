// Asks a binary's debug files about addresses. They are found and read by isolated work, and none
// stays open. For one thread at a time.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "agent/cfi/eh_frame_table.h"
#include "agent/symbols/debug_files.h"
#include "agent/symbols/source_frame.h"
#include "agent/symbols/symbol_budget.h"

namespace sonde {

class DebugInfo {
 public:
  struct Answer {
    std::string symbol;               // Mangled. Empty when unknown.
    std::vector<SourceFrame> frames;  // From DWARF, innermost first. The last may lack a name.
  };
  struct Answers {
    std::vector<Answer> by_address;
    bool is_final = true;  // False if asking again later may tell more.
  };

  // `eh_frame` may be null. It and `budget` must outlive this.
  DebugInfo(std::shared_ptr<const ElfFile> binary, const EhFrameTable* eh_frame,
            FileLocation location, SymbolBudget& budget);

  Answers Find(std::span<const ElfAddress> sorted_addresses);

  // What went wrong so far, for the quality record.
  const std::set<std::string>& notes() const { return notes_; }

 private:
  struct Reply;

  void Work(std::span<const ElfAddress> addresses, const Outlet& outlet) const;
  Reply Ask(std::span<const ElfAddress> addresses) const;

  std::shared_ptr<const ElfFile> binary_;
  const EhFrameTable* eh_frame_;
  FileLocation location_;
  SymbolBudget* budget_;
  // Each is cleared once there proves to be none, or reading them fails.
  bool read_symbols_ = true;
  bool read_dwarf_ = true;
  std::set<std::string> notes_;
};

}  // namespace sonde
