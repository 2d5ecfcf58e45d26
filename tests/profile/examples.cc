#include "tests/profile/examples.h"

#include <array>
#include <stdexcept>

#include "base/text.h"
#include "profile/builder.h"
#include "profile/formats/format.h"

namespace sonde {
namespace {

template <typename T>
T OrThrow(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

}  // namespace

Profile MakeProfile(const std::vector<ExampleStack>& stacks) {
  ProfileBuilder builder;
  for (const ExampleStack& stack : stacks) {
    std::vector<FrameId> frames;
    for (const std::string_view name : Split(stack.path, ';')) {
      if (name.empty()) continue;
      frames.push_back(builder.InternFrame({.name = name, .address = stack.address}));
    }
    builder.AddStack(frames, builder.InternLabels(stack.labels),
                     std::array{stack.cpu, stack.samples});
    builder.quality().samples += stack.samples;
  }
  return std::move(builder).Finish();
}

Profile DetailedProfile() {
  ProfileBuilder builder;
  const auto app = [&](std::string_view name, uint32_t line, uint64_t address, bool inlined) {
    return builder.InternFrame({.name = name,
                                .module = "/opt/app",
                                .build_id = "c0ffee",
                                .file = "app.cc",
                                .line = line,
                                .address = address,
                                .inlined = inlined});
  };
  const FrameId main = app("main", 10, 0x1010, false);
  const FrameId serve = app("serve", 20, 0x1120, false);
  const FrameId hash = app("Map<int>::hash", 31, 0x1120, true);
  const FrameId read = builder.InternFrame({.name = "vfs_read",
                                            .kind = FrameKind::kKernel,
                                            .module = "[kernel]",
                                            .address = 0xffffffff81000100});
  const FrameId unnamed =
      builder.InternFrame({.name = "libz.so+0x1a40", .unnamed = true, .module = "/lib/libz.so"});
  const FrameId worker = builder.InternFrame({.name = "main.worker", .kind = FrameKind::kGo});
  const LabelSetId acme = builder.InternLabels({{"comm", "app"}, {"tenant", "acme"}});
  const LabelSetId zeta = builder.InternLabels({{"comm", "app"}, {"tenant", "zeta"}});
  const auto add = [&](const std::vector<FrameId>& frames, LabelSetId labels, int64_t samples) {
    builder.AddStack(frames, labels, std::array{samples * 10'000'000, samples});
  };
  add({main, serve, hash}, acme, 50);
  add({main, serve, hash}, zeta, 10);
  add({main, serve, read}, zeta, 25);
  add({main, worker}, acme, 10);
  add({builder.IncompleteFrame(), unnamed}, acme, 5);
  builder.quality() = {.samplers = {"bpf"},
                       .samples = 100,
                       .lost = 2,
                       .incomplete = {{"no_rule", 5}},
                       .in_kernel = 90,
                       .unnamed = 5,
                       .labels_clipped = 3,
                       .labels_unreadable = 4,
                       .missed_cpu = 7000,
                       .notes = {"a note"}};
  Profile profile = std::move(builder).Finish();
  profile.start = WallTime(std::chrono::seconds(1'700'000'000));
  profile.end = profile.start + std::chrono::seconds(10);
  return profile;
}

std::string Folded(const Profile& profile, const ViewText& view) {
  return OrThrow(Render(profile, OrThrow(View::Parse(view)), Format::kFolded));
}

Top TopOf(const Profile& profile, const ViewText& view) {
  return OrThrow(ComputeTop(profile, OrThrow(View::Parse(view))));
}

SelfAndTotal WeightOf(const TopTable& table, std::string_view name) {
  for (const TopFunction& function : table.functions) {
    if (function.name == name) return {function.self, function.total};
  }
  return {0, 0};
}

}  // namespace sonde
