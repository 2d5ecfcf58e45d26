// The share of complete stacks in recordings of real programs, beside perf's DWARF unwinder.
// Every column is judged alike: the outermost frame has to lie in code where a thread starts.
// Samples taken while exit or exec has taken the user stack away are left out. Run as root.
// Usage: completeness_bench [--sonde-only] [WORKLOAD...]
#include <elf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>

#include <algorithm>
#include <sstream>

#include "agent/process/binary.h"
#include "base/text.h"
#include "tests/recording/recorded.h"

namespace sonde {
namespace {

constexpr int kSondeHz = 999;
constexpr int kPerfHz = 199;  // perf script takes its time.

struct Work {
  std::string name;
  std::string program;  // That has to be installed.
  std::string set_up;
  std::string command;
};

constexpr std::string_view kTextSetUp = "seq 1 700000 | sed 's/$/ and a few more words/' > text";
constexpr std::string_view kSourceSetUp = R"(cat > a.cc <<E
#include <map>
#include <sstream>
#include <string>
#include <vector>
#include <algorithm>
template <int N> struct Key { int n; bool operator<(Key k) const { return n < k.n; } };
template <int N> std::string Text(std::vector<Key<N>> keys) {
  std::stable_sort(keys.begin(), keys.end());
  std::map<Key<N>, std::string> names;
  std::ostringstream out;
  for (auto key : keys) out << (names[key] += std::to_string(key.n));
  if constexpr (N > 0) out << Text<N - 1>(std::vector<Key<N - 1>>(keys.size()));
  return out.str();
}
template std::string Text<2>(std::vector<Key<2>>);
E)";

std::vector<Work> Works() {
  const std::string text(kTextSetUp);
  const std::string source(kSourceSetUp);
  return {
      {"sqlite3", "sqlite3", "",
       "sqlite3 :memory: 'create table t as with recursive c(x) as (select 1 union all select x+1 "
       "from c where x < 700000) select x, hex(randomblob(8)) y from c; create index i on t(y); "
       "select count(distinct substr(y, 1, 5)) from t'"},
      {"python3", "python3", "",
       "python3 -c 'import json, re\nfor i in range(250): sorted(re.findall(r\"\\d+\", "
       "json.dumps([{str(n): n * i} for n in range(2000)])))'"},
      {"openssl", "openssl", "", "openssl speed -seconds 1 -bytes 8192 sha256 aes-128-cbc rsa2048"},
      {"xz", "xz", text, "head -c 4000000 text | xz -T2 --block-size=2MiB > text.xz"},
      {"git", "git", text + "; split -l 2000 text part",
       "rm -rf .git; git init -q && git add . && "
       "git -c user.name=a -c user.email=a@example.com commit -qm a && "
       "git repack -adfq --window=1"},
      {"g++", "g++", source, "g++ -std=c++17 -O2 -c a.cc"},
      {"clang++", "clang++", source, "clang++ -std=c++17 -O2 -c a.cc"},
      {"rustc", "rustc",
       "for n in $(seq 10); do echo \"pub fn f$n(v: Vec<[u8; $n]>) -> String { format!(\\\"{:?}"
       "\\\", v.into_iter().collect::<std::collections::BTreeSet<_>>()) }\"; done > a.rs",
       "rustc -O --crate-type lib a.rs"},
      {"go", "go",
       "echo 'module a' > go.mod; { echo 'package main; import \"fmt\"; func main() { f1(nil) }'; "
       "for n in $(seq 1500); do echo \"func f$n(m map[int]string) { for k, v := range m { "
       "fmt.Println(k + $n, v) } }\"; done; } > a.go; go build",
       "echo \"var _ = $$\" >> a.go; go build"},
  };
}

// Says where threads start, going by the file and libdw rather than by either unwinder.
class EntryCode {
 public:
  bool Holds(const std::string& module, ElfAddress address) {
    const Module& known = Open(module);
    if (!known.binary) return false;
    constexpr uint64_t kStartSize = 64;  // The loader's has no unwind data.
    const ElfAddress start = known.binary->file()->entry_point();
    if (start.value != 0 && start <= address && address < start + kStartSize) return true;
    if (const GoFunctionTable* go = known.binary->go_functions()) {
      static const std::set<std::string_view> roots = {"runtime.goexit", "runtime.mstart",
                                                       "runtime.mcall", "runtime.rt0_go",
                                                       "runtime.morestack"};
      if (const auto function = go->Lookup(address)) return roots.contains(function->name);
    }
    return HasNoReturnAddress(known.cfi, address);
  }

  bool Holds(const std::string& module, FileOffset offset) {
    const Module& known = Open(module);
    if (!known.binary) return false;
    for (const ElfSegment& segment : known.binary->file()->segments()) {
      const uint64_t within = offset.value - segment.offset.value;
      if (segment.type == PT_LOAD && within < segment.file_size) {
        return Holds(module, segment.address + within);
      }
    }
    return false;
  }

 private:
  struct Module {
    UniqueFd fd;
    std::shared_ptr<const Binary> binary;
    Dwarf_CFI* cfi = nullptr;  // Lasts until the program ends.
  };

  static bool HasNoReturnAddress(Dwarf_CFI* cfi, ElfAddress address) {
    Dwarf_Frame* frame = nullptr;
    if (cfi == nullptr || dwarf_cfi_addrframe(cfi, address.value, &frame) != 0) return false;
    std::array<Dwarf_Op, 3> room{};
    Dwarf_Op* operations = nullptr;
    size_t count = 1;
    dwarf_frame_register(frame, dwarf_frame_info(frame, nullptr, nullptr, nullptr), room.data(),
                         &operations, &count);
    free(frame);
    return count == 0 && operations != nullptr;
  }

  const Module& Open(const std::string& path) {
    const auto [entry, is_new] = modules_.try_emplace(path);
    Module& module = entry->second;
    if (!is_new) return module;
    module.fd.Reset(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (const auto file = ElfFile::Open(module.fd.get()); file.ok()) {
      module.binary = std::make_shared<Binary>(*file, path, nullptr);
      elf_version(EV_CURRENT);
      module.cfi = dwarf_getcfi_elf(elf_begin(module.fd.get(), ELF_C_READ_MMAP, nullptr));
    }
    return module;
  }

  std::map<std::string, Module> modules_;
};

// perf often stops in these, a frame or two short of the entry point, which loses nothing.
bool StartsMainOrThread(std::string_view function) {
  return function.starts_with("__libc_start_") || function.starts_with("start_thread");
}

bool TakesStackAway(std::string_view kernel_function) {
  return kernel_function.starts_with("do_exit") || kernel_function.starts_with("load_elf_binary");
}

struct Share {
  int64_t complete = 0;
  int64_t samples = 0;

  void Add(bool is_complete, int64_t count) {
    complete += is_complete ? count : 0;
    samples += count;
  }

  std::string Text() const {
    if (samples == 0) return "no samples";
    return fmt::format("{:.2f}% of {}",
                       100.0 * static_cast<double>(complete) / static_cast<double>(samples),
                       samples);
  }
};

// Adds to `misses` a line for each stack that is not complete.
Share MeasureSonde(const std::string& sampler, const Work& work, const SubprocessOptions& options,
                   EntryCode& entry_code, std::string& misses) {
  const Profile profile =
      RecordCommand({"sh", "-c", work.command},
                    {"--sampler", sampler, "--hz", std::to_string(kSondeHz)}, options)
          .profile;
  Share share;
  for (size_t i = 0; i < profile.stacks.size(); ++i) {
    const std::vector<FrameId> path = profile.PathTo(profile.stacks[i].leaf);
    std::string names;
    bool has_user_stack = true;
    for (const FrameId id : path) {
      const Function& function = profile.functions[profile.frames[id].function];
      if (function.kind == FrameKind::kKernel && TakesStackAway(function.name)) {
        has_user_stack = false;
      }
      names += function.name + ";";
    }
    if (!has_user_stack) continue;
    const Frame& root = profile.frames[path.front()];
    const bool complete =
        StartsMainOrThread(profile.functions[root.function].name) ||
        entry_code.Holds(profile.modules[root.module].path, ElfAddress{root.address});
    const int64_t samples = profile.ValuesOf(i)[1];
    share.Add(complete, samples);
    if (!complete) misses += fmt::format("  {} {}\n", samples, Printable(names.substr(0, 200)));
  }
  if (!misses.empty()) misses = fmt::format("{}: {}{}", work.name, QualitySummary(profile), misses);
  return share;
}

Share MeasurePerf(const std::string& call_graph, const Work& work, const SubprocessOptions& options,
                  EntryCode& entry_code) {
  const TemporaryDirectory directory;
  const std::string data = directory / "perf.data";
  OutputOf(
      {"perf", "record", "-N", "-B", "-m", "16M", "-e", "cpu-clock", "-F", std::to_string(kPerfHz),
       "--call-graph", call_graph, "-o", data, "--", "sh", "-c", work.command},
      options);
  // Each sample is a line with its thread, then "\t  ADDRESS NAME (MODULE)" from the leaf on, then
  // an empty line. A walk that failed ends in a frame of all ones.
  std::istringstream lines(OutputOf({"perf", "script", "-i", data, "--no-inline", "--no-demangle",
                                     "--max-stack", "1151", "-F", "tid,ip,sym,dso"}));
  Share share;
  std::string root;
  bool has_user_stack = true;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with('\t')) {
      const std::string frame(Trim(line));
      if (!frame.starts_with("ffffffffffffffff ")) root = frame;
      if (TakesStackAway(frame.substr(frame.find(' ') + 1))) has_user_stack = false;
    } else if (line.empty()) {
      const auto offset = ParseInteger<uint64_t>(root.substr(0, root.find(' ')), 16);
      const size_t module = root.rfind(" (") + 2;
      if (has_user_stack) {
        share.Add(StartsMainOrThread(root.substr(root.find(' ') + 1)) ||
                      (offset && entry_code.Holds(root.substr(module, root.size() - module - 1),
                                                  FileOffset{*offset})),
                  1);
      }
      root.clear();
      has_user_stack = true;
    }
  }
  return share;
}

void Compare(std::set<std::string> arguments) {
  const bool with_perf = arguments.erase("--sonde-only") == 0;
  constexpr std::string_view kRow = "{:<10}{:<20}{:<20}{:<20}{}\n";
  fmt::print(kRow, "", "Sonde, bpf", "Sonde, perf", "perf, dwarf", "perf, dwarf,65528");
  EntryCode entry_code;
  for (const Work& work : Works()) {
    if (!arguments.empty() && !arguments.contains(work.name)) continue;
    if (!IsInstalled(work.program)) {
      fmt::print("{:<10}not installed\n", work.name);
      continue;
    }
    const TemporaryDirectory directory;
    const SubprocessOptions options = {.directory = directory.path()};
    OutputOf({"sh", "-ec", work.set_up}, options);
    std::string misses;
    std::string perf_sampler_misses;
    const auto perf = [&](const std::string& call_graph) {
      return with_perf ? MeasurePerf(call_graph, work, options, entry_code).Text() : "-";
    };
    fmt::print(kRow, work.name, MeasureSonde("bpf", work, options, entry_code, misses).Text(),
               MeasureSonde("perf", work, options, entry_code, perf_sampler_misses).Text(),
               perf("dwarf"), perf("dwarf,65528"));
    std::fflush(stdout);
    fmt::print(stderr, "{}", misses);
  }
}

}  // namespace
}  // namespace sonde

int main(int argc, char** argv) {
  try {
    sonde::Compare({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
