// Compares our rows, and the rules that are made from them, with libdw over whole libraries.
#include <dlfcn.h>

#include <bit>

#include "agent/unwind/rules.h"
#include "bpf/step.h"
#include "tests/agent/cfi/libdw_frames.h"
#include "tests/support/elf_files.h"

namespace sonde {
namespace {

constexpr ElfRange kEverything = {{0}, {UINT64_MAX}};

std::string EachLibrary() {
  const std::string name = GENERATE("libc.so.6", "libstdc++.so.6", "libcrypto.so.3");
  REQUIRE(dlopen(name.c_str(), RTLD_LAZY) != nullptr);
  return LoadedLibrary(name);
}

size_t FdesByReadelf(const std::string& path) {
  std::istringstream words(OutputOf({"readelf", "-wN", "-wF", path}));
  size_t count = 0;
  for (std::string word; words >> word;) {
    if (word.starts_with("pc=") && word.substr(3, 16) != word.substr(21)) ++count;
  }
  return count;
}

TEST_CASE("every row of libc, the C++ library and libcrypto equals libdw's") {
  const std::string path = EachLibrary();
  INFO(path);
  const auto file = OpenElf(path);
  const EhFrameTable table = Must(EhFrameTable::Open(*file));
  const LibdwFrames libdw(path);
  size_t fdes = 0;
  size_t rows = 0;
  table.ForEachFde(kEverything, [&](const Fde& fde) {
    const auto is_libdws = [&](const CfiRow& row, ElfAddress address) {
      const std::optional<LibdwFrame> frame = libdw.At(address);
      return frame && frame->Equals(row) && frame->is_signal_frame() == fde.is_signal_frame;
    };
    ElfAddress next = fde.start;
    REQUIRE(ForEachRow(fde, [&](const CfiRow& row) {
      const std::optional<CfiRow> found = RowAt(fde, row.end - 1);
      if (row.start != next || !found || !is_libdws(row, row.start) ||
          !is_libdws(*found, row.end - 1)) {
        FAIL(fmt::format("the row at {:#x} differs", row.start.value));
      }
      next = row.end;
      ++rows;
    }));
    REQUIRE(next == fde.end);
    ++fdes;
  });
  CHECK(fdes == FdesByReadelf(path));
  CHECK(rows > 10000);
}

struct SyntheticMemory final : sonde_memory {
  bool Read(__u64 address, void* into, size_t size) const override {
    const uint64_t word = SyntheticThread::Word(address);
    std::memcpy(into, &word, size);
    return true;
  }
};

bool StepsAsLibdwDoes(sonde_rule rule, ElfAddress address, const LibdwFrame& frame) {
  const SyntheticThread thread = {address.value};
  const uint64_t fp = thread.Register(SONDE_REGISTER_FP);
  const uint64_t sp = thread.Register(SONDE_REGISTER_SP);
  sonde_cursor cursor = {thread.pc, sp, fp, 1};
  SyntheticMemory memory;
  const sonde_goroutine goroutine{};
  const int state = sonde_step(&cursor, rule, &goroutine, &memory);
  const std::optional<uint64_t> caller_pc = frame.Recover(SONDE_REGISTER_PC, thread);
  if (!caller_pc) return state == SONDE_WALK_COMPLETE;
  const std::optional<uint64_t> caller_sp = frame.Recover(SONDE_REGISTER_SP, thread);
  // Hand-written CFI can put the caller below its callee, which we refuse.
  if (caller_sp <= sp) return state == SONDE_WALK_BAD_STEP;
  return state == SONDE_WALK_GOING && cursor.pc == caller_pc && cursor.sp == caller_sp &&
         cursor.fp == frame.Recover(SONDE_REGISTER_FP, thread).value_or(fp) &&
         (cursor.interrupted != 0) == frame.is_signal_frame();
}

// As the sampler asks for them: in pieces, which begin and end inside functions.
std::map<ElfAddress, sonde_rule> RulesInPieces(const Binary& binary) {
  constexpr uint64_t kPiece = 64 << 10;
  std::map<ElfAddress, sonde_rule> rules;
  for (ElfAddress start; start.value < binary.file()->bytes().size(); start = start + kPiece) {
    for (const auto& [address, rule] : RulesIn(binary, {start, start + kPiece})) {
      rules[address] = rule;
    }
  }
  return rules;
}

TEST_CASE("every rule for libc, the C++ library and libcrypto finds the caller that libdw does") {
  const std::string path = EachLibrary();
  INFO(path);
  const Binary binary(OpenElf(path), path, nullptr);
  const LibdwFrames libdw(path);
  const std::map<ElfAddress, sonde_rule> in_pieces = RulesInPieces(binary);
  const auto check = [&](ElfAddress address) {
    const sonde_rule rule = RuleAt(binary, address).rule;
    const sonde_rule from_piece = std::prev(in_pieces.upper_bound(address))->second;
    if (std::bit_cast<uint64_t>(rule) != std::bit_cast<uint64_t>(from_piece)) {
      FAIL(fmt::format("RulesIn and RuleAt differ at {:#x}", address.value));
    }
    const std::optional<LibdwFrame> frame = libdw.At(address);
    if (frame ? rule.kind != SONDE_RULE_EXOTIC && !StepsAsLibdwDoes(rule, address, *frame)
              : rule.kind != SONDE_RULE_NO_DATA) {
      FAIL(fmt::format("the rule at {:#x} is wrong", address.value));
    }
    return rule.kind;
  };
  size_t rows = 0;
  size_t exotic = 0;
  binary.eh_frame()->ForEachFde(kEverything, [&](const Fde& fde) {
    ForEachRow(fde, [&](const CfiRow& row) {
      const uint8_t kind = check(row.start);
      // The caller of a PLT entry depends on the address.
      const uint64_t last =
          std::min<uint64_t>(row.end - row.start, kind == SONDE_RULE_PLT ? 16 : 1);
      for (uint64_t back = 1; back <= last; ++back) check(row.end - back);
      ++rows;
      exotic += kind == SONDE_RULE_EXOTIC ? 1 : 0;
    });
    check(fde.end);
  });
  fmt::print("{}: {} of {} rows are exotic\n", path, exotic, rows);
  CHECK(exotic < rows / 50);
}

}  // namespace
}  // namespace sonde
