// What it costs to read a profile and one ten times its size, in each format, and to refuse input
// past the limits. Each read is in a new process, with a cap on its address space.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "base/file.h"
#include "profile/builder.h"
#include "profile/copier.h"
#include "profile/formats/format.h"
#include "profile/formats/gzip.h"
#include "tests/support/files.h"
#include "tests/support/subprocess.h"

namespace sonde {
namespace {

constexpr int kCopies = 10;
constexpr int kRounds = 3;
constexpr size_t kReadingCap = size_t{2} << 30;
constexpr size_t kRefusingCap = size_t{256} << 20;

template <typename T>
T Take(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

// The child. Prints its peak memory in KiB, and then what it read or why it did not.
int ReadCapped(const char* path, size_t cap) {
  const rlimit limit{cap, cap};
  const UniqueFd fd(open(path, O_RDONLY | O_CLOEXEC));
  if (!fd || setrlimit(RLIMIT_AS, &limit) != 0) return 1;
  ByteSource source = ByteSource::OfDescriptor(fd.get());
  const Result<Profile> profile = ReadProfile(source);
  // getrusage would include the parent's peak from before the exec.
  const std::string status = Take(ReadFile("/proc/self/status"));
  fmt::print(
      "{} {}", std::stol(status.substr(status.find("VmHWM:") + 6)),
      profile ? fmt::format("{} functions, total {}", profile->functions.size(), profile->Total())
              : "refused: " + profile.error().message);
  return 0;
}

struct Cost {
  double seconds = 1e9;  // Of CPU.
  double mebibytes = 0;
  std::string result;
};

// The best of `rounds`, which a busy machine disturbs least.
Cost Measure(const std::string& name, const std::string& bytes, size_t cap, int rounds) {
  const TemporaryDirectory directory;
  const std::string path = directory.Write("input", bytes);
  Cost cost;
  for (int round = 0; round < rounds; ++round) {
    const Outcome outcome = Run({Take(ReadLink("/proc/self/exe")), path, std::to_string(cap)});
    if (outcome.code != 0) throw std::runtime_error(name + ": the reader died: " + outcome.err);
    cost = {std::min(cost.seconds, std::chrono::duration<double>(outcome.cpu_time).count()),
            std::stod(outcome.out) / 1024, outcome.out.substr(outcome.out.find(' ') + 1)};
  }
  fmt::print("{}: file {:.1f} MB, {:.3f} s, {:.1f} MiB; {}\n", name,
             static_cast<double>(bytes.size()) / 1e6, cost.seconds, cost.mebibytes, cost.result);
  std::fflush(stdout);
  return cost;
}

// The copies share no function, source file or stack.
Profile RenamedCopies(const Profile& original, int copies) {
  ProfileBuilder builder(original.value_types);
  for (int copy = 0; copy < copies; ++copy) {
    Profile renamed = original;
    for (Function& function : renamed.functions) function.name += fmt::format("_{}", copy);
    for (std::string& file : std::span(renamed.files).subspan(1)) file += fmt::format("_{}", copy);
    ProfileCopier copier(renamed, builder);
    for (size_t stack = 0; stack < renamed.stacks.size(); ++stack) copier.CopyStack(stack);
  }
  Profile profile = std::move(builder).Finish();
  profile.default_value = original.default_value;
  return profile;
}

std::string AsPprof(const Profile& profile) { return Take(Render(profile, {}, Format::kPprof)); }
std::string AsFolded(const Profile& profile) { return Take(Render(profile, {}, Format::kFolded)); }

// A sample for each stack, whose period is the stack's weight.
std::string AsPerfScript(const Profile& profile) {
  std::string text;
  for (size_t stack = 0; stack < profile.stacks.size(); ++stack) {
    text += fmt::format("program  1234 {}.000000: {:10} cpu-clock: \n", 1000 + stack,
                        profile.ValuesOf(stack)[profile.default_value]);
    for (NodeId at = profile.stacks[stack].leaf; at != kRootNode; at = profile.nodes[at].parent) {
      text += fmt::format("\t{:16x} {}+0x10 (/usr/bin/program)\n",
                          0x400000 + 16 * profile.nodes[at].frame, profile.FunctionAt(at).name);
    }
    text += "\n";
  }
  return text;
}

Profile OneStack(size_t frames) {
  ProfileBuilder builder;
  builder.AddStack(std::vector(frames, builder.InternFrame({.name = "recurse"})), kNoLabels,
                   std::vector<int64_t>{1, 1});
  return std::move(builder).Finish();
}

// `unit` over and over, gzipped, to twice the limit.
std::string Bomb(const std::string& unit) {
  std::string block;
  while (block.size() < size_t{1} << 20) block += unit;
  const std::string member = Take(Gzip(block));
  std::string bomb;
  for (size_t size = 0; size < 2 * ReadOptions().max_bytes; size += block.size()) bomb += member;
  return bomb;
}

int Report(const char* path) {
  const Profile original = Take(ParseProfile(Take(ReadFile(path))));
  const Profile once = RenamedCopies(original, 1);
  const Profile many = RenamedCopies(original, kCopies);
  bool all_refused = true;
  const auto refuse = [&](const std::string& name, const std::string& bytes) {
    all_refused &= Measure(name, bytes, kRefusingCap, 1).result.starts_with("refused");
  };
  for (const auto& [name, write] : {std::pair{std::string("pprof"), &AsPprof},
                                    {"folded", &AsFolded},
                                    {"perf script", &AsPerfScript}}) {
    const Cost small = Measure(name + ", 1x", write(once), kReadingCap, kRounds);
    const Cost large = Measure(name + ", 10x", write(many), kReadingCap, kRounds);
    fmt::print("{}, ratio: {:.1f} in time, {:.1f} in memory\n", name, large.seconds / small.seconds,
               large.mebibytes / small.mebibytes);
    refuse(name + ", a stack too deep", write(OneStack(2 * ReadOptions().max_frames)));
  }
  refuse("4 GiB of zeros", Bomb(std::string(1, '\0')));
  refuse("4 GiB in one line", Bomb("a"));
  refuse("4 GiB of valid lines", Bomb(AsFolded(OneStack(32))));
  // Each is an entry of pprof's string table, which a reader has to hold.
  const std::string strings = Take(Gzip(std::string("\x0a\x04\x08\x01\x10\x02\x32\x00", 8))) +
                              Bomb("\x32\x7e" + std::string(126, 'a'));
  refuse("4 GiB of pprof strings", strings);
  Measure("the same under the larger cap", strings, kReadingCap, 1);
  return all_refused ? 0 : 1;
}

}  // namespace
}  // namespace sonde

int main(int argc, char** argv) try {
  if (argc == 3) return sonde::ReadCapped(argv[1], std::stoull(argv[2]));
  if (argc == 2) return sonde::Report(argv[1]);
  fmt::print(stderr, "usage: reading_bench PROFILE\n");
  return 2;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
