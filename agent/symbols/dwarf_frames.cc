#include "agent/symbols/dwarf_frames.h"

#include <dwarf.h>

#include <algorithm>
#include <map>

#include "agent/symbols/dwarf_names.h"

namespace sonde {
namespace {

constexpr int kMaxNesting = 512;
constexpr size_t kMaxInlineDepth = 128;
constexpr size_t kMaxPathSize = 4096;

class FrameSearch {
 public:
  FrameSearch(std::span<const ElfAddress> addresses, const DwarfFramesSink& found)
      : addresses_(addresses), found_(found), done_(addresses.size()) {}

  // Units are found by their own ranges: clang and rustc leave out .debug_aranges, and a program
  // that mixes compilers has one that looks complete and is not.
  Status Run(Dwarf* dwarf) {
    Dwarf_CU* unit = nullptr;
    while (Succeeds(dw_.dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &unit_, nullptr))) {
      if (unit_.addr == nullptr) continue;  // Of a version that libdw does not know.
      chains_.clear();
      discarded_end_ = {};
      for (const size_t index : AddressesIn(unit_)) {
        if (!done_[index]) chains_[index];
      }
      if (chains_.empty()) continue;
      Visit(unit_, 0);
      for (auto& [index, chain] : chains_) {
        found_(index, FramesOf(addresses_[index], chain));
        done_[index] = true;
      }
    }
    return status_;
  }

 private:
  using Chain = std::vector<Dwarf_Die>;  // A function, and the calls inlined one into another.

  // libdw returns 0 for success, 1 for the end and -1 for damage.
  bool Succeeds(ptrdiff_t result) {
    if (result < 0 && status_.ok()) status_ = Fail(ErrorKind::kInvalid, "{}", dw_.dwarf_errmsg(-1));
    return result == 0;
  }

  std::vector<size_t> AddressesIn(Dwarf_Die& die) {
    std::vector<size_t> indices;
    Dwarf_Addr base = 0;
    ElfRange range;
    ptrdiff_t next = 0;
    while ((next = dw_.dwarf_ranges(&die, next, &base, &range.start.value, &range.end.value)) > 0) {
      if (range.start.value <= 1) {  // Where linkers put the code that they discard.
        discarded_end_ = std::max(discarded_end_, range.end);
        continue;
      }
      for (size_t i = std::ranges::lower_bound(addresses_, range.start) - addresses_.begin();
           i < addresses_.size() && range.Contains(addresses_[i]); ++i) {
        indices.push_back(i);
      }
    }
    Succeeds(next);
    return indices;
  }

  // Functions that miss every address are entered too, as gcc nests lambdas in them.
  void Visit(Dwarf_Die& parent, int nesting) {
    Dwarf_Die die;
    for (bool more = nesting < kMaxNesting && Succeeds(dw_.dwarf_child(&parent, &die)); more;
         more = Succeeds(dw_.dwarf_siblingof(&die, &die))) {
      const int tag = dw_.dwarf_tag(&die);
      if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
        const bool holds_some = ExtendChains(die, tag);
        if (tag == DW_TAG_inlined_subroutine && !holds_some) continue;
      }
      const void* outer = function_;
      if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) function_ = die.addr;
      Visit(die, nesting + 1);
      function_ = outer;
    }
  }

  // Several entries can claim an address, as when the linker folds equal functions. The first
  // keeps it, and only what is inlined into that one may follow.
  bool ExtendChains(Dwarf_Die& die, int tag) {
    bool extended = false;
    for (const size_t index : AddressesIn(die)) {
      const auto found = chains_.find(index);
      if (found == chains_.end() || found->second.size() == kMaxInlineDepth) continue;
      Chain& chain = found->second;
      if (tag == DW_TAG_subprogram ? !chain.empty()
                                   : chain.empty() || chain.back().addr != function_) {
        continue;
      }
      chain.push_back(die);
      extended = true;
    }
    return extended;
  }

  std::vector<SourceFrame> FramesOf(ElfAddress address, Chain& chain) {
    std::vector<SourceFrame> frames;
    SourceFrame frame = LineAt(address);
    for (size_t i = chain.size(); i > 1; --i) {
      frame.name = names_.Of(chain[i - 1]);
      frame.inlined = true;
      if (!frame.name.empty()) frames.push_back(std::move(frame));
      frame = CallSiteOf(chain[i - 1]);
    }
    if (!chain.empty()) frame.name = names_.Of(chain.front());
    frames.push_back(std::move(frame));
    return frames;
  }

  SourceFrame LineAt(ElfAddress address) {
    if (address < discarded_end_) return {};  // libdw mixes the lines of both.
    Dwarf_Line* row = dw_.dwarf_getsrc_die(&unit_, address.value);
    int line = 0;
    if (row == nullptr || dw_.dwarf_lineno(row, &line) != 0) return {};
    return {.file = FullPath(dw_.dwarf_linesrc(row, nullptr, nullptr)),
            .line = static_cast<uint32_t>(line)};
  }

  SourceFrame CallSiteOf(Dwarf_Die& call) {
    const auto number = [&](unsigned name, Dwarf_Word& value) {
      Dwarf_Attribute attribute;
      return dw_.dwarf_formudata(dw_.dwarf_attr(&call, name, &attribute), &value) == 0;
    };
    SourceFrame frame;
    Dwarf_Word value = 0;
    if (number(DW_AT_call_line, value)) frame.line = static_cast<uint32_t>(value);
    Dwarf_Files* files = nullptr;
    if (number(DW_AT_call_file, value) &&
        Succeeds(dw_.dwarf_getsrcfiles(&unit_, &files, nullptr))) {
      frame.file = FullPath(dw_.dwarf_filesrc(files, value, nullptr, nullptr));
    }
    return frame;
  }

  std::string FullPath(const char* file) {
    if (file == nullptr) return {};
    Dwarf_Attribute attribute;
    const char* folder = dw_.dwarf_formstring(dw_.dwarf_attr(&unit_, DW_AT_comp_dir, &attribute));
    const bool join = *file != '/' && folder != nullptr && *folder == '/';
    return (join ? fmt::format("{}/{}", folder, file) : std::string(file)).substr(0, kMaxPathSize);
  }

  const Libdw& dw_ = Libdw::Get();
  std::span<const ElfAddress> addresses_;
  const DwarfFramesSink& found_;
  std::vector<bool> done_;
  DwarfNames names_;
  Status status_;
  Dwarf_Die unit_{};
  ElfAddress discarded_end_;        // How far the functions that the linker dropped from it reach.
  const void* function_ = nullptr;  // The innermost that is being visited.
  std::map<size_t, Chain> chains_;  // For the addresses in `unit_`.
};

}  // namespace

Status FindDwarfFrames(const DwarfFile& file, std::span<const ElfAddress> sorted_addresses,
                       const DwarfFramesSink& found) {
  return FrameSearch(sorted_addresses, found).Run(file.get());
}

}  // namespace sonde
