#include "agent/process/process_list.h"
#include "agent/process/process_table.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using Kind = ProcessEvent::Kind;

// Above the kernel's highest pid, so that /proc has nothing to add.
constexpr pid_t kParent = 5'000'000;
constexpr pid_t kChild = 5'000'001;

MappedRegion File(uint64_t start, uint64_t end, uint64_t inode, uint64_t offset = 0) {
  return {{start}, {end}, {offset}, inode, 0, "/no/such/file"};
}

uint64_t InodeAt(AddressSpace& space, uint64_t address, EventTime time) {
  const Mapping* mapping = space.Find({address}, time);
  return mapping != nullptr ? mapping->region.inode : 0;
}

struct ScriptedEvents final : ProcessEventSource {
  std::vector<ProcessEvent> events;
  std::vector<ProcessEvent> Take() override { return std::exchange(events, {}); }
};

}  // namespace

TEST_CASE("Only executable lines of a maps file are regions, with their whole paths") {
  const auto regions = ParseExecutableRegions(
      "1000-2000 r--p 00000000 fe:00 7     /a\n"
      "2000-3000 r-xp 00001000 fe:00 7     /my dir/a b (deleted)\n"
      "nonsense x\n"
      "4000-5000 rwxp 00000000 00:00 0 \n");
  REQUIRE(regions.size() == 2);
  CHECK(regions[0].path == "/my dir/a b");
  CHECK(regions[0].offset.value == 0x1000);
  CHECK(regions[0].inode == 7);
  CHECK(regions[1].path.empty());
}

TEST_CASE("A process's name may hold spaces and parentheses") {
  const auto status = ParseProcessStatus("12 (a) S (b) R 1 2 3 0 -1 4194304 9 9 9 9 30 12 0 0\n");
  REQUIRE(status);
  CHECK(status->comm == "a) S (b");
  CHECK(status->cpu_ticks == 42);
  CHECK_FALSE(ParseProcessStatus("12 (a) R 1"));
}

TEST_CASE("An address gives what was mapped there at the time of the sample") {
  AddressSpace space;
  space.Map(File(0x1000, 0x4000, 1), 10);
  space.Map(File(0x2000, 0x3000, 2), 20);
  CHECK(InodeAt(space, 0x2500, 5) == 0);
  CHECK(InodeAt(space, 0x2500, 15) == 1);
  CHECK(InodeAt(space, 0x2500, 25) == 2);
  CHECK(InodeAt(space, 0x1500, 25) == 1);
  CHECK(space.Find({0x3500}, 25)->region.offset.value == 0x2000);
  space.Sweep();
  CHECK(InodeAt(space, 0x2500, 15) == 1);
  space.Sweep();
  CHECK(InodeAt(space, 0x2500, 15) == 0);
}

TEST_CASE("A listing does not date a new mapping back, and overrules events only after a loss") {
  AddressSpace space;
  space.Map(File(0x2000, 0x3000, 2), 20);
  space.AddListed(File(0x2000, 0x4000, 2), false);
  CHECK(InodeAt(space, 0x2500, 10) == 0);
  CHECK(InodeAt(space, 0x3500, 10) == 2);
  space.AddListed(File(0x2000, 0x3000, 3), false);
  CHECK(InodeAt(space, 0x2500, 30) == 2);
  space.AddListed(File(0x2000, 0x3000, 3), true);
  CHECK(InodeAt(space, 0x2500, 30) == 3);
}

TEST_CASE("A fork inherits mappings, and an exec or a reused pid starts afresh") {
  ScriptedEvents source;
  source.events = {{Kind::kExec, 10, kParent},
                   {Kind::kMap, 11, kParent, 0, File(0x1000, 0x2000, 1)},
                   {Kind::kFork, 20, kChild, kParent},
                   {Kind::kExec, 30, kChild},
                   {Kind::kMap, 31, kChild, 0, File(0x1000, 0x2000, 2)},
                   {Kind::kMainThreadExit, 40, kChild},
                   {Kind::kFork, 50, kChild, kParent},
                   {Kind::kMainThreadExit, 60, kChild}};
  ProcessTable table(source);
  table.CatchUp();
  for (const auto& [time, inode] : {std::pair{25U, 1U}, {35U, 2U}, {55U, 1U}}) {
    const Mapping* mapping = table.Resolve(table.At(kChild, time), {0x1500}, time, true);
    REQUIRE(mapping != nullptr);
    CHECK(mapping->region.inode == inode);
    CHECK(mapping->binary->kind() == Binary::Kind::kUnavailable);
  }
  std::vector<pid_t> ended;
  for (int sweep = 0; sweep < 2; ++sweep) table.Sweep([&](pid_t pid) { ended.push_back(pid); });
  CHECK(ended == std::vector{kChild});
}

}  // namespace sonde
