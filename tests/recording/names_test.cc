// Names in real recordings, however the program was linked, stripped or replaced.
#include <algorithm>
#include <atomic>
#include <csignal>

#include "agent/recorder/recording.h"
#include "agent/samplers/host_samplers.h"
#include "tests/recording/recorded.h"
#include "tests/support/debuginfod_server.h"
#include "tests/support/go_toolchain.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

// `spin` is inlined into `inner`.
constexpr std::string_view kProgram = R"(
#include <stdlib.h>
#include "spin.h"
FRAME void exported(void) { KEEP_FRAME(); }
static FRAME void INNER(double seconds) { spin(seconds); }
static FRAME void outer(double seconds) { INNER(seconds); KEEP_FRAME(); }
int main(int argc, char** argv) { outer(argc > 1 ? atof(argv[1]) : 0.1); exported(); }
)";

std::string Build(const TemporaryDirectory& folder, Arguments flags,
                  const std::string& inner = "inner", std::string_view source = kProgram,
                  const std::string& name = "a.c") {
  flags.insert(flags.end(),
               {"-I" + SourcePath("tests/workloads"), "-DINNER=" + inner, "-Wl,--build-id"});
  return Compile(folder, name, source, flags, name.ends_with(".c") ? "gcc" : "g++");
}

void CheckMostlyIn(const Recorded& recorded, const std::vector<std::string>& chain) {
  INFO(recorded.Describe());
  CHECK(recorded.Percent([&](const auto& stack) { return stack.Calls(chain); }) > 60);
}

// Each stripped function is named for the address that nm gave it.
std::vector<std::string> UnnamedChain(const std::string& unstripped) {
  const auto symbols = SymbolsOf(unstripped);
  std::vector<std::string> chain;
  for (const char* name : {"outer", "inner"}) {
    chain.push_back(fmt::format("program+{:#x}", symbols.at(name).value));
  }
  return chain;
}

TEST_CASE("Names are the same however a program is linked") {
  SKIP_WITHOUT_BPF();
  const std::string linker = GENERATE("bfd", "gold", "lld", "mold");
  if (!IsInstalled("ld." + linker)) SKIP_TEST("needs " + linker);
  for (const std::string kind : {"-pie", "-no-pie", "-static", "-static-pie"}) {
    if (linker == "gold" && kind == "-static-pie") continue;  // gold cannot make one.
    INFO(linker << " " << kind);
    const TemporaryDirectory folder;
    CheckMostlyIn(RecordCommand({Build(folder, {"-g", kind, "-fuse-ld=" + linker})}),
                  {"main", "outer", "inner", "spin"});
  }
}

TEST_CASE("A program that is started through the dynamic loader has its names") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory folder;
  const std::string program = Build(folder, {GENERATE("-pie", "-no-pie")});
  const std::string loader(AsText(OpenElf(program)->FindSegment(PT_INTERP)->bytes).data());
  CheckMostlyIn(RecordCommand({loader, program}), {"main", "outer", "inner"});
}

TEST_CASE("A stripped program is named by its debuglink, unless that is from another build") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory folder;
  const std::string program = Build(folder, {"-g"});
  const auto unnamed = UnnamedChain(program);
  const std::string debug_file = SplitOffDebugFile(program, /*add_link=*/true);
  CheckMostlyIn(RecordCommand({program}), {"main", "outer", "inner", "spin"});

  const TemporaryDirectory other;
  OutputOf({"objcopy", "--only-keep-debug", Build(other, {"-g"}, "wrong"), debug_file});
  const Recorded recorded = RecordCommand({program});
  CheckMostlyIn(recorded, unnamed);
  CHECK_THAT(recorded.outcome.err, Has("refused " + debug_file));
}

TEST_CASE("A stripped program is named by its build id, under its own root") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory root;
  const std::string program = Build(root, {"-g", "-static"});
  const std::string id = OpenElf(program)->BuildId();
  const std::string folder = "usr/lib/debug/.build-id/" + id.substr(0, 2);
  Must(CreateDirectories(root / folder));
  root.Copy(SplitOffDebugFile(program, /*add_link=*/false), folder + "/" + id.substr(2) + ".debug");
  const Subprocess running({"unshare", "--root", root.path(), "/program", "600"});
  AwaitCpuTime(running.pid(), 50ms);
  Recorder recorder({"--pid", std::to_string(running.pid())});
  recorder.AwaitStart();
  AwaitCpuTime(running.pid(), 100ms);
  running.Signal(SIGKILL);
  CheckMostlyIn(recorder.Wait(), {"main", "outer", "inner", "spin"});
}

TEST_CASE("A stripped program is named by its MiniDebugInfo") {
  SKIP_WITHOUT_BPF();
  if (!IsInstalled("xz")) SKIP_TEST("needs xz");
  const TemporaryDirectory folder;
  const std::string program = Build(folder, {});
  const std::string symbols = SplitOffDebugFile(program, /*add_link=*/false);
  OutputOf({"xz", symbols});
  OutputOf({"objcopy", "--add-section", ".gnu_debugdata=" + symbols + ".xz", program});
  CheckMostlyIn(RecordCommand({program}), {"main", "outer", "inner"});
}

TEST_CASE("A stripped program is named by debuginfod") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory folder;
  const std::string program = Build(folder, {"-g"});
  DebuginfodServer server;
  server.Serve(program, SplitOffDebugFile(program, /*add_link=*/false));
  CheckMostlyIn(RecordCommand({program}, {}, {.environment = server.environment()}),
                {"main", "outer", "inner", "spin"});
}

TEST_CASE("Without libdw and libdebuginfod, symbols still name and notes say what to install") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory folder;
  const std::string program = Build(folder, {"-g"});
  SplitOffDebugFile(program, /*add_link=*/true);
  const TemporaryDirectory libraries;
  libraries.Write("libdw.so.1", "");
  libraries.Write("libdebuginfod.so.1", "");
  const DebuginfodServer server;
  SubprocessOptions options = {.environment = server.environment()};
  options.environment.push_back("LD_LIBRARY_PATH=" + libraries.path());
  const Recorded recorded = RecordCommand({program}, {}, options);
  CheckMostlyIn(recorded, {"main", "outer", "inner"});
  CHECK_THAT(recorded.outcome.err, Has("install libdw1"));
  unlink((program + ".debug").c_str());
  CHECK_THAT(RecordCommand({program}, {}, options).outcome.err, Has("install libdebuginfod1"));
}

TEST_CASE("Without a debug file, functions are named for their start and not the nearest export") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory folder;
  const std::string program = Build(folder, {"-rdynamic", "-fno-toplevel-reorder"});
  const auto unnamed = UnnamedChain(program);
  OutputOf({"strip", program});
  const Recorded recorded = RecordCommand({program});
  CheckMostlyIn(recorded, {"main", unnamed[0], unnamed[1]});
  CHECK(recorded.PercentIn("exported") == 0);
}

TEST_CASE("A deleted or replaced program with a space in its path keeps the names it runs with") {
  SKIP_WITHOUT_BPF();
  const bool replace = GENERATE(false, true);
  const bool before_recording = GENERATE(false, true);
  const TemporaryDirectory folder;
  const std::string path = folder.Copy(Build(folder, {"-g"}), "my program");
  const Subprocess running({path, "600"});
  const auto remove = [&] {
    REQUIRE(unlink(path.c_str()) == 0);
    if (replace) folder.Copy(Build(folder, {"-g"}, "newer"), "my program");
  };
  if (before_recording) remove();
  Recorder recorder({"--pid", std::to_string(running.pid()), "--duration", "10m"});
  recorder.AwaitStart();
  if (!before_recording) remove();
  AwaitCpuTime(running.pid(), 100ms);
  running.Signal(SIGKILL);
  CheckMostlyIn(recorder.Wait(), {"main", "outer", "inner", "spin"});
}

TEST_CASE("A library that is loaded where another was gets its own names") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory folder;
  Arguments libraries;
  for (const std::string name : {"first", "other"}) {
    constexpr std::string_view kLibrary = R"(#include "spin.h"
      static FRAME void INNER(void) { spin(0.3); }
      void run(void) { INNER(); KEEP_FRAME(); })";
    libraries.push_back(folder.Copy(Build(folder, {"-shared", "-fPIC"}, name, kLibrary), name));
  }
  const std::string host = Build(folder, {}, "unused", R"(#include <dlfcn.h>
    #include "spin.h"
    #define LOADER(name) FRAME void* name(const char* path) { \
      void* library = dlopen(path, RTLD_NOW); void (*run)(void) = dlsym(library, "run"); \
      run(); dlclose(library); __asm__ volatile("# " #name); return run; }
    LOADER(load_first)
    LOADER(load_other)
    int main(int argc, char** argv) {
      for (int i = 0; i < 2; i++) if (load_first(argv[1]) != load_other(argv[2])) return 1;
    })");
  const Recorded recorded = RecordCommand({host, libraries[0], libraries[1]});
  INFO(recorded.Describe());
  const auto percent = [&](const char* loader, const char* function) {
    return recorded.Percent([&](const auto& stack) { return stack.Passes({loader, function}); });
  };
  CHECK(percent("load_first", "first") > 30);
  CHECK(percent("load_other", "other") > 30);
  CHECK(percent("load_first", "other") == 0);
  CHECK(percent("load_other", "first") == 0);
}

TEST_CASE("Namespaces, lambdas, cold parts and Rust's manglings give distinct, readable names") {
  SKIP_WITHOUT_BPF();
  const TemporaryDirectory folder;
  const Recorded recorded = RecordCommand({Build(folder, {GENERATE("-g", "-g0")}, "unused", R"(
    #include "spin.h"
    namespace a { FRAME void run() { spin(0.04); } }
    namespace b { FRAME void run(int) { spin(0.041); } }
    FRAME __attribute__((cold)) void rare() { spin(0.042); }
    FRAME void split(int how) { if (how == 1) { rare(); KEEP_FRAME(); } }
    void legacy() __asm__("_ZN3app6legacy17h0123456789abcdefE");
    FRAME void legacy() { spin(0.043); }
    void v0() __asm__("_RNvCs1234_3app2v0");
    FRAME void v0() { spin(0.044); }
    int main(int argc, char**) {
      a::run(); b::run(argc); split(argc); legacy(); v0();
      []() FRAME __attribute__((noclone)) { spin(0.045); }();
      []() FRAME __attribute__((noclone)) { spin(0.046); }();
    })",
                                                 "a.cc")});
  INFO(recorded.Describe());
  for (const char* name : {"a::run", "b::run", "split.cold", "app::legacy", "app::v0",
                           "main::{lambda()#1}::operator()", "main::{lambda()#2}::operator()"}) {
    INFO(name);
    CHECK(recorded.PercentIn(name) > 5);
    CHECK(recorded.PercentIn(name) < 25);
  }
}

TEST_CASE("A Rust program has readable names and inline frames") {
  SKIP_WITHOUT_BPF();
  if (!IsInstalled("rustc")) SKIP_TEST("needs rustc");
  const TemporaryDirectory folder;
  Arguments command = {"rustc", "-O", "-g", "-o", folder / "app", folder.Write("app.rs", R"(
    mod sums {
      #[inline(always)] fn add(n: u64) { for i in 0..n { std::hint::black_box(i); } }
      #[inline(never)] pub fn run(n: u64) { add(n) }
    }
    fn main() { sums::run(std::hint::black_box(500_000_000)) })")};
  if (GENERATE(false, true)) command.emplace_back("-Csymbol-mangling-version=v0");
  OutputOf(command);
  CheckMostlyIn(RecordCommand({folder / "app"}), {"app::sums::run", "app::sums::add"});
}

TEST_CASE("The pprof export has the build id, and the inline frames and lines of addr2line") {
  SKIP_WITHOUT_BPF();
  const std::optional<GoToolchain> go = GoToolchain::System();
  if (!go) SKIP_TEST("needs Go");
  const TemporaryDirectory folder;
  const std::string program = Build(folder, {"-g"});
  const std::string output = folder / "profile.pb.gz";
  OutputOf({Program("sonde"), "record", "--hz", "999", "-o", output, "--", program});
  const std::string raw = go->Run({"tool", "pprof", "-raw", "-symbolize=none", output});
  const std::string notes = OutputOf({"readelf", "-n", program});
  CHECK_THAT(raw, Has(program + " " + notes.substr(notes.find("Build ID: ") + 10, 40)));

  // A location reads "  3: 0x11d0 M=1 spin /path/spin.h:20 s=0", and goes on with its callers.
  const size_t leaf = raw.find(" spin /");
  REQUIRE(leaf != std::string::npos);
  std::string address;
  std::istringstream(raw.substr(raw.rfind("0x", leaf))) >> address;
  std::istringstream expected(OutputOf({"addr2line", "-f", "-i", "-e", program, address}));
  std::istringstream actual(raw.substr(raw.rfind('\n', raw.rfind("0x", leaf)) + 1));
  int frames = 0;
  for (std::string name, place, line;
       std::getline(expected, name) && std::getline(expected, place) && std::getline(actual, line);
       ++frames) {
    CHECK_THAT(line, Has(name + " " + place.substr(0, place.find(" (discriminator"))));
  }
  CHECK(frames >= 2);
}

// The /proc folder of the one child of ours that reads symbols.
std::string ChildOfTheNamer() {
  const std::string children =
      OutputOf({"sh", "-c",
                fmt::format("for task in /proc/{}/task/*; do if grep -q sonde-namer $task/comm; "
                            "then cat $task/children; fi; done",
                            getpid())});
  return fmt::format("/proc/{}", std::stoi(children));
}

void CheckHoldsNothingOfTheSampler(const std::string& process) {
  const std::string held =
      OutputOf({"ls", "-l", process + "/fd"}) + OutputOf({"cat", process + "/maps"});
  CHECK_THAT(held, !Has("anon_inode:bpf"));
  CHECK_THAT(held, !Has("anon_inode:[perf_event]"));
}

TEST_CASE("Sampling goes on while naming waits for a slow symbol file") {
  SKIP_WITHOUT_BPF();
  RegisterHostSamplers();
  const TemporaryDirectory folder;
  const std::string program = Build(folder, {"-g", "-static"});
  const std::string debug_file = SplitOffDebugFile(program, /*add_link=*/false);
  DebuginfodServer server;
  server.UseInThisProcess("600");
  const Subprocess running({program, "600"});
  std::vector<Window> windows;
  std::atomic<bool> ended = false;
  const auto recording = Must(
      Recording::Start({.target = {Target::Kind::kPid, running.pid()}, .hz = 999, .window = 50ms},
                       {[&](Window window) { windows.push_back(std::move(window)); },
                        [&](const Result<RecordingEnd>&) { ended = true; }}));
  const Duration start = CpuTimeOf(running.pid());
  REQUIRE(WaitUntil([&] { return server.HasWaitingClient(); }));
  CheckHoldsNothingOfTheSampler(ChildOfTheNamer());
  AwaitCpuTime(running.pid(), 1s);
  const Duration used = CpuTimeOf(running.pid()) - start;
  running.Signal(SIGKILL);
  const BootTime released = BootNow();
  server.Serve(program, debug_file);
  REQUIRE(WaitUntil([&] { return ended.load(); }));

  int64_t total = 0;
  for (const Window& window : windows) {
    total += window.profile.Total();
    CHECK(window.profile.quality.lost == 0);
  }
  CHECK(total > used.count() * 8 / 10);
  // Behind the window that was being named, the reader cut as many as may wait.
  CHECK(std::ranges::count_if(windows, [&](const Window& w) { return w.end < released; }) >= 3);
  CHECK(std::ranges::count(windows.back().profile.functions, "inner", &Function::name) == 1);
}

}  // namespace
}  // namespace sonde
