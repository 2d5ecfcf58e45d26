// A damaged binary costs its own frames and a counted reason. The rest of the profile is unharmed.
#include <fstream>

#include "tests/recording/recorded.h"
#include "tests/support/elf_files.h"

namespace sonde {
namespace {

// The library and the program each spend their time in a function that has a frame and no frame
// pointer.
constexpr std::string_view kLibrary = R"(
  void in_library(void) {
    volatile long counters[64] = {0};
    while (counters[40] < 2000000) counters[40]++;
  }
)";

constexpr std::string_view kProgram = R"(
  #include <stdlib.h>
  #include <time.h>
  #include <unistd.h>
  void in_library(void);
  __attribute__((noinline)) void in_program(void) {
    volatile long counters[64] = {0};
    while (counters[40] < 2000000) counters[40]++;
  }
  int main(int count, char** words) {
    while (clock() < CLOCKS_PER_SEC / 2) {
      in_library();
      in_program();
    }
    _exit(0);
  }
)";

class DamagedLibrary {
 public:
  DamagedLibrary()
      : path_(Compile(library_folder_, "library.c", kLibrary,
                      {"-shared", "-fPIC", "-fomit-frame-pointer", "-mno-red-zone"})),
        program_(Compile(program_folder_, "program.c", kProgram, {path_})),
        bytes_(Must(ReadFile(path_))),
        intact_(Must(ElfFile::FromBytes(bytes_))) {}

  void Overwrite(size_t offset, size_t size) {
    library_folder_.Write("program", bytes_.replace(offset, size, size, 'x'));
  }

  void Overwrite(std::string_view section) {
    const Bytes bytes = intact_->FindSection(section)->bytes;
    Overwrite(bytes.data() - intact_->bytes().data(), bytes.size());
  }

  Recorded Record() const { return RecordCommand({program_}); }

 private:
  TemporaryDirectory library_folder_;
  TemporaryDirectory program_folder_;
  std::string path_;
  std::string program_;
  std::string bytes_;
  std::shared_ptr<const ElfFile> intact_;
};

uint64_t Damaged(const Recorded& recorded) {
  const auto& reasons = recorded.profile.quality.incomplete;
  return reasons.contains("damaged_binary") ? reasons.at("damaged_binary") : 0;
}

void CheckProgramIsUnharmed(const Recorded& recorded) {
  CHECK(recorded.outcome.code == 0);
  const Recorded own = recorded.Where([](const auto& stack) { return stack.Has("in_program"); });
  CHECK(recorded.PercentIn("in_program") > 10);
  CHECK(own.Percent([](const RecordedStack& stack) {
    return stack.IsComplete() && stack.Calls({"main", "in_program"});
  }) > 99);
}

TEST_CASE("A library with damaged unwind data costs its own stacks, counted as damaged_binary") {
  SKIP_WITHOUT_BPF();
  DamagedLibrary library;
  library.Overwrite(".eh_frame");
  if (GENERATE(false, true)) library.Overwrite(".eh_frame_hdr");
  const Recorded recorded = library.Record();
  INFO(recorded.Describe());
  CheckProgramIsUnharmed(recorded);
  CHECK(recorded.PercentIn("in_library") > 10);
  CHECK(
      recorded.Where([](const auto& stack) { return stack.Has("in_library"); }).PercentComplete() ==
      0);
  CHECK(Damaged(recorded) * 100 >= recorded.profile.quality.IncompleteSamples() * 95);
}

TEST_CASE("A library with damaged section headers keeps its stacks and its exported names") {
  SKIP_WITHOUT_BPF();
  DamagedLibrary library;
  library.Overwrite(offsetof(Elf64_Ehdr, e_shoff), sizeof(Elf64_Off));
  const Recorded recorded = library.Record();
  INFO(recorded.Describe());
  CheckProgramIsUnharmed(recorded);
  CHECK(recorded.Percent([](const auto& stack) {
    return stack.Calls({"main", "in_library"});
  }) > 10);
  CHECK(recorded.PercentComplete() > 98);
}

TEST_CASE("A static program whose unwind data is lost with its section headers counts as damaged") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory folder;
  const std::string path = Compile(folder, "a.c", std::string(kLibrary) + std::string(kProgram),
                                   {"-static", "-Wl,--no-eh-frame-hdr"});
  std::fstream(path).seekp(offsetof(Elf64_Ehdr, e_shoff)) << "xxxxxxxx";
  const Recorded recorded = RecordCommand({path});
  INFO(recorded.Describe());
  CHECK(recorded.outcome.code == 0);
  CHECK(Damaged(recorded) > recorded.profile.quality.samples * 9 / 10);
}

// The second function is too far from the first to share its rules. Its code stays in the file, and
// needs no data: a truncation also takes away the pages that the loader wrote to.
constexpr std::string_view kTwoFunctions = R"(
  #define SPIN volatile long counters[64]; for (counters[40] = 0; counters[40] < 2000000;) counters[40]++;
  void before(void) { SPIN }
  __asm__(".text; .zero 200000");
  void after(void) { SPIN }
)";

// Usage: program LIBRARY SIZE.
constexpr std::string_view kTruncatingProgram = R"(
  #include <stdlib.h>
  #include <time.h>
  #include <unistd.h>
  void before(void), after(void);
  __attribute__((noinline)) void in_program(void) {
    volatile long counters[64] = {0};
    while (counters[40] < 2000000) counters[40]++;
  }
  int main(int count, char** words) {
    while (clock() < CLOCKS_PER_SEC / 3) before();
    if (truncate(words[1], atol(words[2])) != 0) _exit(1);
    while (clock() < CLOCKS_PER_SEC) {
      after();
      in_program();
    }
    _exit(0);
  }
)";

TEST_CASE("A library that is truncated while it is mapped costs its own stacks") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory library_folder;
  const TemporaryDirectory folder;
  const std::string library =
      Compile(library_folder, "library.c", kTwoFunctions,
              {"-shared", "-fPIC", "-fomit-frame-pointer", "-fno-toplevel-reorder", "-fno-ipa-icf",
               "-fno-stack-protector", "-Wl,-z,separate-code"});
  const std::string program = Compile(folder, "a.c", kTruncatingProgram, {library, "-Wl,-z,now"});
  const uint64_t end_of_code = OpenElf(library)->FindSegment(PT_GNU_EH_FRAME)->offset.value;
  const Recorded recorded = RecordCommand({program, library, std::to_string(end_of_code)});
  INFO(recorded.Describe());
  CheckProgramIsUnharmed(recorded);
  CHECK(Damaged(recorded) > recorded.profile.quality.samples / 10);
  CHECK(Damaged(recorded) * 100 >= recorded.profile.quality.IncompleteSamples() * 95);
}

}  // namespace
}  // namespace sonde
