// Runs all the readers of binaries over randomly damaged files, which must keep their promises.
#include <random>

#include "agent/cfi/rows.h"
#include "agent/runtimes/go_layout.h"
#include "agent/symbols/symbolizer.h"
#include "tests/support/elf_files.h"
#include "tests/support/go_toolchain.h"

namespace sonde {
namespace {

void ReadEverything(const std::shared_ptr<const ElfFile>& file) {
  constexpr ElfRange kAll = {{0}, {UINT64_MAX}};
  std::vector<ElfAddress> addresses = {file->entry_point(), {0}, {UINT64_MAX}};
  for (const ElfSection& section : file->sections()) addresses.push_back(section.address + 16);
  bool rows_ascend = true;
  const auto follow = [&](ElfAddress& next, ElfAddress start, ElfAddress end, ElfAddress limit) {
    rows_ascend = rows_ascend && start == next && start < end && end <= limit;
    next = end;
  };
  const Result<EhFrameTable> eh_frame = EhFrameTable::Open(*file);
  if (eh_frame.ok()) {
    eh_frame->ForEachFde(kAll, [&](const Fde& fde) {
      ElfAddress next = fde.start;
      ForEachRow(fde, [&](const CfiRow& row) { follow(next, row.start, row.end, fde.end); });
      addresses.push_back(next);
    });
  }
  const Result<GoFunctionTable> go = GoFunctionTable::Open(*file);
  if (go.ok()) {
    go->ForEachFunction(kAll, [&](const GoFunction& function) {
      ElfAddress next = function.entry;
      go->ForEachSpRow(function,
                       [&](const GoSpRow& row) { follow(next, row.start, row.end, function.end); });
      addresses.push_back(function.entry + (next - function.entry) / 2);
    });
    if (const Result<GoLayout> layout = ReadGoLayout(*go); layout.ok())
      CHECK(layout->g_m < 1 << 20);
  }
  CHECK(rows_ascend);
  CHECK(file->BuildId().size() <= 128);
  Symbolizer symbolizer(file, eh_frame.ok() ? &*eh_frame : nullptr, go.ok() ? &*go : nullptr,
                        {"a"});
  CHECK(std::ranges::none_of(symbolizer.Symbolize(addresses), &std::vector<SourceFrame>::empty));
}

// Each round damages the headers or one section, so that small ones get their share.
void DamageRepeatedly(const std::string& path, int rounds) {
  const auto intact = OpenElf(path);
  std::vector<Bytes> parts = {intact->bytes().first(1024), intact->bytes().last(2048)};
  for (const ElfSection& section : intact->sections()) {
    if (!section.bytes.empty()) parts.push_back(section.bytes);
  }
  std::mt19937_64 random(1);
  for (int round = 0; round < rounds; ++round) {
    INFO("round " << round);
    std::string bytes(AsText(intact->bytes()));
    const Bytes part = parts[round % parts.size()];
    for (size_t left = 1 + random() % (4 + part.size() / 64); left > 0; --left) {
      bytes[part.data() - intact->bytes().data() + random() % part.size()] =
          static_cast<char>(random() % 4 == 0 ? 0xff : random());
    }
    if (const auto file = ElfFile::FromBytes(std::move(bytes)); file.ok()) ReadEverything(*file);
  }
}

TEST_CASE("a damaged native program still gives ordered rows and a frame for every address") {
  DamageRepeatedly(Workload("split"), 5000);
}

TEST_CASE("a damaged Go program still gives ordered rows and a frame for every address") {
  const std::optional<GoToolchain> go = GoToolchain::System();
  if (!go) SKIP_TEST("needs Go");
  DamageRepeatedly(go->Build("callers.go", {"-ldflags=-s -w"}), 100);
}

}  // namespace
}  // namespace sonde
