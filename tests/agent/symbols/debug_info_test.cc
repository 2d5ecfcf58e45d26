#include <sys/stat.h>

#include <random>

#include "agent/symbols/symbolizer.h"
#include "tests/support/debuginfod_server.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;
using Names = std::vector<std::string>;
using Frames = std::vector<SourceFrame>;

// Each label marks an instruction inside inlined calls.
constexpr std::string_view kSource = R"(
#define INLINE inline __attribute__((always_inline))
#define MARK(label) __asm__ volatile("nop; .globl " label "; .hidden " label "; " label ": nop")
namespace a {
template <typename T> struct Box {
  INLINE static void open(T) { MARK("in_template"); }
};
INLINE void run() { Box<int>::open(1); MARK("in_run"); }
}
namespace { struct Local { INLINE void step() { MARK("in_local"); } }; }
extern "C" __attribute__((noinline)) void work() {
  a::run();
  Local().step();
}
int main() { work(); }
)";

struct Named {
  std::vector<Frames> frames;
  std::string notes;

  Names NamesAt(size_t index) const {
    Names names;
    for (const SourceFrame& frame : frames.at(index)) names.push_back(frame.name);
    return names;
  }
};

Named Name(const std::string& path, const std::vector<ElfAddress>& addresses, SymbolBudget& budget,
           const FileLocation& location) {
  const auto file = OpenElf(path);
  const EhFrameTable table = Must(EhFrameTable::Open(*file));
  Symbolizer symbolizer(file, &table, nullptr, location, &budget);
  Named named = {symbolizer.Symbolize(addresses)};
  for (const auto& notes : {symbolizer.Notes(), budget.notes()}) {
    for (const std::string& note : notes) named.notes += note + "\n";
  }
  return named;
}

Named Name(const std::string& path, const std::vector<ElfAddress>& addresses,
           const SymbolLimits& limits = {.use_debuginfod = false}) {
  SymbolBudget budget(limits);
  return Name(path, addresses, budget, {path});
}

struct Built {
  explicit Built(Arguments flags = {"-g"}, const std::string& compiler = "g++") {
    flags.emplace_back("-Wl,--build-id");
    path = Compile(folder, "a.cc", kSource, flags, compiler);
    const auto symbols = SymbolsOf(path);
    marks = {symbols.at("in_template"), symbols.at("in_run"), symbols.at("in_local")};
  }

  TemporaryDirectory folder;
  std::string path;
  std::vector<ElfAddress> marks;
};

// The lines are those of kSource.
void CheckMarks(const Named& named) {
  CHECK_THAT(named.notes, Catch::Matchers::Equals(""));
  CHECK(named.NamesAt(0) == Names{"a::Box<int>::open", "a::run", "work"});
  CHECK(named.NamesAt(1) == Names{"a::run", "work"});
  CHECK(named.NamesAt(2) == Names{"(anonymous namespace)::Local::step", "work"});
  std::vector<uint32_t> lines;
  for (const SourceFrame& frame : named.frames[0]) {
    CHECK((frame.file.starts_with('/') && frame.file.ends_with("/a.cc")));
    CHECK(frame.inlined == (frame.name != "work"));
    lines.push_back(frame.line);
  }
  CHECK(lines == std::vector<uint32_t>{6, 8, 12});
}

// Compares the lines of all frames with those that addr2line gives.
void CheckLines(const std::string& path, const std::vector<ElfAddress>& addresses,
                const Named& named) {
  Arguments command = {"addr2line", "-a", "-i", "-e", path};
  for (const ElfAddress address : addresses) command.push_back(fmt::format("{:x}", address.value));
  std::vector<std::vector<uint32_t>> expected;
  std::istringstream lines(OutputOf(command));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("0x")) {
      expected.emplace_back();
    } else {
      expected.back().push_back(std::strtoul(line.c_str() + line.rfind(':') + 1, nullptr, 10));
    }
  }
  for (size_t i = 0; i < addresses.size(); ++i) {
    std::vector<uint32_t> actual;
    for (const SourceFrame& frame : named.frames[i]) actual.push_back(frame.line);
    INFO(std::hex << addresses[i].value);
    CHECK(actual == expected.at(i));
  }
}

TEST_CASE("inline frames have qualified names, files and lines from each kind of DWARF") {
  const std::string compiler = GENERATE("g++", "clang++");
  const auto flags = GENERATE(Arguments{"-gdwarf-4"}, Arguments{"-gdwarf-5"},
                              Arguments{"-g", "-gz"}, Arguments{"-g", "-flto", "-fuse-ld=gold"});
  if (compiler == "clang++" && flags.size() == 3) return;  // It would need LLVM's plugin.
  INFO(compiler << " " << flags.back());
  const Built built(flags, compiler);
  CheckMarks(Name(built.path, built.marks));
}

TEST_CASE("DWARF reads the same without a child, and in the older compressed sections") {
  const Built built;
  CheckMarks(Name(built.path, built.marks, {.use_child = false, .use_debuginfod = false}));
  OutputOf({"objcopy", "--compress-debug-sections=zlib-gnu", built.path});
  CheckMarks(Name(built.path, built.marks));
}

TEST_CASE("sections that are compressed with zstd are read") {
  const Built built;
  if (Run({"objcopy", "--compress-debug-sections=zstd", built.path}).code != 0) {
    SKIP_TEST("needs an objcopy with zstd");
  }
  CheckMarks(Name(built.path, built.marks));
}

TEST_CASE("a function that the linker dropped lends neither its name nor its lines") {
  std::string source = "int main(void) { return 0; }\nvolatile int n;\nvoid dropped(void) {\n";
  for (int i = 0; i < 1000; ++i) source += "n++;\n";
  const TemporaryDirectory folder;
  const std::string path = Compile(folder, "a.c", source + "}",
                                   {"-g", "-pie", "-ffunction-sections", "-Wl,--gc-sections"});
  const ElfAddress main = SymbolsOf(path).at("main");
  for (const Frames& frames : Name(path, {main, main + 1, main + 2}).frames) {
    CHECK(frames.at(0).name == "main");
    CHECK(frames.at(0).line <= 1);
  }
}

TEST_CASE("inlined lambdas are told apart") {
  const TemporaryDirectory folder;
  const std::string path = Compile(folder, "a.cc", R"(
    int main() {
      []() __attribute__((always_inline)) { __asm__ volatile("first: nop"); }();
      { []() __attribute__((always_inline)) { __asm__ volatile("second: nop"); }(); }
    })",
                                   {"-g"}, "g++");
  const auto symbols = SymbolsOf(path);
  const Named named = Name(path, {symbols.at("first"), symbols.at("second")});
  CHECK(named.NamesAt(0) == Names{"main::{lambda#1}::operator()", "main"});
  CHECK(named.NamesAt(1) == Names{"main::{lambda#2}::operator()", "main"});
}

TEST_CASE("lines and inline frames across libc are those of addr2line") {
  const std::string path = LoadedLibrary("libc.so.6");
  const std::string id = OpenElf(path)->BuildId();
  const std::string debug_file =
      fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", id.substr(0, 2), id.substr(2));
  if (access(debug_file.c_str(), R_OK) != 0) SKIP_TEST("needs libc6-dbg");
  const auto symbols = SymbolsOf(path, /*dynamic=*/true);
  std::vector<ElfAddress> addresses;
  for (const char* name : {"malloc", "realloc", "qsort_r", "getenv", "pthread_create"}) {
    for (int offset = 0; offset < 160; offset += 7) addresses.push_back(symbols.at(name) + offset);
  }
  const Named named = Name(path, addresses);
  CHECK_THAT(named.notes, Catch::Matchers::Equals(""));
  CHECK(named.NamesAt(0).back() == "malloc");
  CheckLines(path, addresses, named);
}

TEST_CASE("DWARF that dwz shares between files is followed, and missed with a note") {
  if (!IsInstalled("dwz")) SKIP_TEST("needs dwz");
  const Built built;
  const std::string shared = built.folder / "shared";
  OutputOf({"dwz", "-m", shared, "-M", GENERATE(true, false) ? shared : "shared", built.path,
            built.folder.Copy(built.path, "twin")});
  CheckMarks(Name(built.path, built.marks));
  unlink(shared.c_str());
  const Named named = Name(built.path, built.marks);
  CHECK(named.NamesAt(0).back() == "work");
  CHECK_THAT(named.notes, Has("lacks some inline frames"));
}

TEST_CASE("without build ids a debuglink is checked by its CRC") {
  const Built built;
  OutputOf({"objcopy", "--remove-section=.note.gnu.build-id", built.path});
  const std::string debug_file = SplitOffDebugFile(built.path, /*add_link=*/true);
  CheckMarks(Name(built.path, built.marks));
  Must(WriteFileAtomically(debug_file, Must(ReadFile(debug_file)) + "x"));
  const Named named = Name(built.path, built.marks);
  CHECK(named.frames[0].back().unnamed);
  CHECK_THAT(named.notes, Has("another build"));
}

TEST_CASE("under a target's root, links stay inside it and a pipe is passed over") {
  const Built built;
  const std::string debug_file = SplitOffDebugFile(built.path, /*add_link=*/true);
  const TemporaryDirectory root;
  const UniqueFd root_fd(open(root.path().c_str(), O_PATH));
  const std::string inside = "/" + UniqueName("app");
  Must(CreateDirectories(root.path() + inside + "/.debug"));
  REQUIRE(mkfifo((root.path() + inside + "/program.debug").c_str(), 0600) == 0);
  const std::string link = root.path() + inside + "/.debug/program.debug";
  REQUIRE(symlink(debug_file.c_str(), link.c_str()) == 0);
  SymbolBudget budget({.use_debuginfod = false});
  const FileLocation location = {inside + "/program", root_fd.get()};
  CHECK(Name(built.path, built.marks, budget, location).frames[0].back().unnamed);

  Must(CreateDirectories(root.path() + built.folder.path()));
  root.Copy(debug_file, debug_file.substr(1));
  CheckMarks(Name(built.path, built.marks, budget, location));
}

TEST_CASE("a target with a root of its own cannot name a file on the host") {
  const Built built;
  const std::string secret = built.folder.Write("secret", "not for the target");
  const std::string name = GENERATE("", "/usr/lib/debug/../../..") + secret;
  const std::string link = built.folder.Write("link", name + '\0' + "build id");
  OutputOf({"objcopy", "--add-section", ".gnu_debugaltlink=" + link, built.path});
  const auto notes_under = [&](const std::string& root) {
    const UniqueFd root_fd(open(root.c_str(), O_PATH));
    SymbolBudget budget({.use_debuginfod = false});
    return Name(built.path, built.marks, budget, {built.path, root_fd.get()}).notes;
  };
  CHECK_THAT(notes_under(TemporaryDirectory().path()), !Has("refused"));
  if (name == secret) CHECK_THAT(notes_under("/"), Has("refused"));
}

TEST_CASE("a debug file that is a link into a pseudo file system is not opened") {
  const Built built;
  const std::string debug_file = SplitOffDebugFile(built.path, /*add_link=*/true);
  unlink(debug_file.c_str());
  REQUIRE(symlink("/proc/self/status", debug_file.c_str()) == 0);
  CHECK_THAT(Name(built.path, built.marks).notes, Catch::Matchers::Equals(""));
}

TEST_CASE("a download that the window's limit ends is not held against debuginfod") {
  const DebuginfodServer server;
  server.UseInThisProcess("9999");
  SymbolBudget budget({.per_window = 200ms});
  budget.StartWindow();
  CHECK_FALSE(budget.Download("abcdef01"));
  CHECK(budget.notes().empty());
  CHECK(budget.MayDownload("abcdef01"));
}

TEST_CASE("an address that was named once needs its debug file no more") {
  const Built built;
  const std::string debug_file = SplitOffDebugFile(built.path, /*add_link=*/true);
  SymbolBudget budget({.use_debuginfod = false});
  Symbolizer symbolizer(OpenElf(built.path), nullptr, nullptr, {built.path}, &budget);
  CheckMarks({symbolizer.Symbolize(built.marks)});
  unlink(debug_file.c_str());
  CheckMarks({symbolizer.Symbolize(built.marks)});
}

TEST_CASE("damaged DWARF costs inline frames and a note, and never the function's name") {
  const Built built(GENERATE(Arguments{"-g"}, Arguments{"-g", "-gz"}));
  const auto intact = OpenElf(built.path);
  std::mt19937 random(1);
  int noted = 0;
  for (const ElfSection& section : intact->sections()) {
    for (int round = 0; round < 10 && section.name.starts_with(".debug_"); ++round) {
      std::string bytes(AsText(intact->bytes()));
      const size_t start = section.bytes.data() - intact->bytes().data();
      for (int i = 0; i <= round; ++i) {
        bytes[start + random() % section.bytes.size()] = static_cast<char>(random());
      }
      const Named named = Name(built.folder.Write("damaged", bytes), built.marks);
      CHECK(named.NamesAt(0).back() == "work");
      noted += named.notes.empty() ? 0 : 1;
    }
  }
  CHECK(noted > 0);
}

TEST_CASE("with no time left the symbol table still names, and a note says what is missing") {
  const Built built;
  SymbolBudget budget({.use_debuginfod = false, .after_stop = 0s});
  budget.Hurry();
  const Named named = Name(built.path, built.marks, budget, {built.path});
  CHECK(named.NamesAt(0) == Names{"work"});
  CHECK_THAT(named.notes, Has("time for them ran out"));
}

TEST_CASE("a debuginfod server that never answers is asked once, whichever limit ends the wait") {
  const Built built;
  SplitOffDebugFile(built.path, /*add_link=*/false);
  const Built other({"-O1"});
  const DebuginfodServer server;
  const std::string limit = GENERATE("timeout", "budget", "stop");
  server.UseInThisProcess(limit == "timeout" ? "1" : "9999");
  SymbolBudget budget({.downloads = limit == "budget" ? 1s : 9999s, .after_stop = 1s});
  const std::jthread stopper([&] {
    if (limit == "stop" && WaitUntil([&] { return server.HasWaitingClient(); })) budget.Hurry();
  });
  for (const Built* each : {&built, &other, &built}) {
    CHECK_THAT(Name(each->path, each->marks, budget, {each->path}).notes,
               Has("gave up on debuginfod"));
  }
  CHECK(server.CountWaitingClients() <= 1);
}

TEST_CASE("a file from debuginfod that is of another build is refused") {
  const Built built;
  const Built other({"-g", "-O1"});
  SplitOffDebugFile(built.path, /*add_link=*/false);
  DebuginfodServer server;
  server.UseInThisProcess("60");
  server.Serve(built.path, other.path);
  const Named named = Name(built.path, built.marks, SymbolLimits());
  CHECK(named.frames[0].back().unnamed);
  CHECK_THAT(named.notes, Has("another build"));
}

}  // namespace
}  // namespace sonde
