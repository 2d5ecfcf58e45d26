#include "profile/formats/perf_script.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "profile/builder.h"
#include "profile/formats/perf_script_line.h"
#include "profile/saturating.h"

namespace sonde {
namespace {

constexpr size_t kMaxEvents = kMaxValueTypes / 2;

struct Event {
  // Without its modifiers, as in cpu-clock:pppH or cpu-clock/period=1/.
  std::string_view Base() const {
    return std::string_view(name).substr(0, name.find_first_of(":/"));
  }
  bool IsClock() const { return Base() == "cpu-clock" || Base() == "task-clock"; }
  bool IsTime() const { return has_periods && IsClock(); }
  int Rank() const { return IsClock() ? 2 : name.find("cycles") != std::string::npos ? 1 : 0; }

  std::string name;
  bool has_periods = false;
  int64_t total = 0;
  uint64_t samples = 0;
  uint64_t unnamed = 0;
};

FrameKind KindOf(const PerfFrame& frame) {
  constexpr uint64_t kKernelStart = 0xffff'0000'0000'0000;
  const bool in_kernel_half = frame.address >= kKernelStart && frame.address != UINT64_MAX;
  if (in_kernel_half || frame.module.starts_with("[kernel.") || frame.module.ends_with(".ko"))
    return FrameKind::kKernel;
  const bool in_map =
      frame.module.ends_with(".map") && frame.module.find("/perf-") != std::string_view::npos;
  return in_map ? FrameKind::kJit : FrameKind::kUnknown;  // It may be native, or Go.
}

// perf does not say where a function without a symbol starts, so a module's share one name.
std::string StandInName(std::string_view module) {
  if (module.empty()) return "[unknown]";
  if (module.starts_with('[')) return std::string(module);
  return fmt::format("[{}]", module.substr(module.rfind('/') + 1));
}

// A thread's name has at most 15 bytes, and an event's has no space.
bool IsWarning(std::string_view text) {
  constexpr size_t kMaxComm = 15;
  return text == "Warning:" || (text.size() > kMaxComm && !text.ends_with(':'));
}

class PerfScriptReader {
 public:
  PerfScriptReader(TextLines& lines, const ReadOptions& options)
      : lines_(lines), options_(options) {}

  Result<Profile> Read() && {
    while (true) {
      SONDE_ASSIGN(const std::optional<std::string_view> line, lines_.Next());
      if (!line) break;
      const Result<bool> used = ReadLine(*line);
      if (!used) return lines_.At(used.error());
      if (!*used) SONDE_TRY(lines_.Skip(*line, "is neither a sample nor a frame"));
      SONDE_TRY(options_.CheckMemory(builder_.Bytes()));
    }
    if (held_.present && had_module_ && !held_.has_module) {
      builder_.quality().notes.insert(
          fmt::format("the file seems cut short at line {}", lines_.number()));
    }
    EndSample();
    SONDE_TRY(lines_.Finish(samples_, builder_.quality()));
    Profile profile = std::move(builder_).Finish();
    SONDE_TRY(NameValues(profile));
    return profile;
  }

 private:
  enum class State { kBetween, kInSample, kInOtherRecord };

  // The last frame, which a source line may still follow.
  struct HeldFrame {
    bool present = false;
    std::string name;
    std::string module;
    FrameKind kind = FrameKind::kNative;
    bool unnamed = false;
    bool inlined = false;
    bool has_module = false;
  };

  // False for a line that means nothing here, such as one of perf's warnings.
  Result<bool> ReadLine(std::string_view line) {
    const std::string_view text = Trim(line);
    if (text.empty()) {
      EndSample();
      return true;
    }
    const bool tabbed = line.starts_with('\t');
    const PerfHeader header = ParsePerfHeader(line);
    // -F +srccode starts its lines with a bar.
    if (line.starts_with('|') || line.starts_with("# ") || (text.starts_with('#') && !header.timed))
      return true;
    if (const std::string_view rest = Trim(header.rest); rest.starts_with("PERF_RECORD_")) {
      ReadOtherRecord(rest);
      return true;
    }
    if (!header.timed) {
      if (tabbed && state_ == State::kInOtherRecord) return true;
      SONDE_ASSIGN(const bool in_stack, ReadStackLine(line));
      if (in_stack) return true;
      if (timed_ || tabbed || (!header.numbered && numbered_)) return false;
    }
    // Without times, a warning before the first sample would pass for a thread's name.
    if (!header.timed && !header.numbered && header.rest.empty() && IsWarning(text)) return false;
    if (!has_headers_ && (samples_ > 0 || state_ == State::kInSample)) {
      return Fail(ErrorKind::kInvalid, "the frames before it belong to no sample; remove them");
    }
    SONDE_TRY(StartSample(header));
    has_headers_ = true;
    return true;
  }

  Result<bool> ReadStackLine(std::string_view line) {
    // An editor may have turned the tab into spaces. Without times, that looks like a header.
    const bool indented =
        line.starts_with('\t') || (timed_ && (line.starts_with(' ') || line.ends_with(')')));
    const std::optional<PerfFrame> frame = indented ? ParsePerfFrame(line) : std::nullopt;
    if (frame) {
      if (state_ != State::kInSample) {
        if (has_headers_)
          return Fail(
              ErrorKind::kInvalid,
              "a frame belongs to no sample; run perf script again, and leave its output as it is");
        SONDE_TRY(StartSample({}));
      }
      // A call graph starts with the header's own frame.
      if (std::exchange(only_own_frame_, false)) {
        held_.present = false;
        frames_.clear();
      }
      SONDE_TRY(Hold(*frame));
      return true;
    }
    const std::optional<PerfSourceLine> source =
        held_.present ? ParsePerfSourceLine(line) : std::nullopt;
    if (source) Release(*source);
    return source.has_value();
  }

  void ReadOtherRecord(std::string_view record) {
    EndSample();
    state_ = State::kInOtherRecord;
    if (!record.starts_with("PERF_RECORD_LOST")) return;
    const std::optional<uint64_t> lost =
        ParseInteger<uint64_t>(record.substr(record.rfind(' ') + 1));
    AddSaturating(builder_.quality().lost, lost.value_or(1));
  }

  Status StartSample(const PerfHeader& header) {
    EndSample();
    SONDE_ASSIGN(event_, FindEvent(header));
    const std::optional<int64_t> period =
        header.period.empty() ? 1 : ParseInteger<int64_t>(header.period);
    if (!period || __builtin_add_overflow(events_[event_].total, *period, &events_[event_].total)) {
      return Fail(ErrorKind::kLimit, "the periods add up to more than 2^63 - 1");
    }
    period_ = *period;
    labels_ = LabelsOf(header);
    state_ = State::kInSample;
    timed_ |= header.timed;
    numbered_ |= header.numbered;
    const std::optional<PerfFrame> frame = FindPerfFrame(header.rest);
    only_own_frame_ = frame.has_value();
    return frame ? Hold(*frame) : Status();
  }

  Result<size_t> FindEvent(const PerfHeader& header) {
    constexpr size_t kMaxEventName = 255;
    const std::string_view name =
        header.event.empty() ? "events" : ClipUtf8(header.event, kMaxEventName);
    const size_t index = std::ranges::find(events_, name, &Event::name) - events_.begin();
    if (index == kMaxEvents) {
      return Fail(ErrorKind::kLimit,
                  "there are more than {} events; split them with perf script --per-event-dump",
                  kMaxEvents);
    }
    if (index == events_.size()) {
      events_.push_back({.name = std::string(name), .has_periods = !header.period.empty()});
      builder_.AddValueType({});
      builder_.AddValueType({});
    }
    if (events_[index].has_periods == header.period.empty()) {
      return Fail(
          ErrorKind::kInvalid,
          "only some samples of {} have a period; print them all with the same perf script -F",
          Quote(name));
    }
    return index;
  }

  LabelSetId LabelsOf(const PerfHeader& header) {
    const std::array<std::string_view, 3> task = {header.comm, header.pid, header.tid};
    if (std::equal(task.begin(), task.end(), task_.begin())) return labels_;
    std::ranges::copy(task, task_.begin());
    Labels labels;
    // perf gives only the thread's name.
    for (const auto& [key, value] : {RawLabel("comm", header.comm), RawLabel("thread", header.comm),
                                     RawLabel("pid", header.pid), RawLabel("tid", header.tid)}) {
      if (value.empty()) continue;
      const std::string valid = ToValidUtf8(value);
      if (valid.size() > kMaxLabelValueSize)
        builder_.quality().notes.emplace("long thread names were clipped");
      labels.emplace(key, ClipUtf8(valid, kMaxLabelValueSize));
    }
    return builder_.InternLabels(labels);
  }

  Status Hold(const PerfFrame& frame) {
    Release({});
    held_.present = true;
    held_.unnamed = frame.symbol.empty();
    if (held_.unnamed) {
      held_.name = StandInName(frame.module);
    } else {
      held_.name = frame.symbol;
    }
    held_.module = frame.module;
    held_.kind = KindOf(frame);
    held_.inlined = frame.inlined;
    held_.has_module = !frame.module.empty() || frame.inlined || held_.unnamed;
    had_module_ |= !frame.module.empty();
    return options_.CheckFrames(frames_.size() + 1);
  }

  void Release(const PerfSourceLine& source) {
    if (!std::exchange(held_.present, false)) return;
    if (frames_.empty()) unnamed_ = held_.unnamed;
    frames_.push_back(builder_.InternFrame({.name = held_.name,
                                            .kind = held_.kind,
                                            .unnamed = held_.unnamed,
                                            .module = held_.module,
                                            .file = source.file,
                                            .line = source.line,
                                            .inlined = held_.inlined || source.inlined}));
  }

  void EndSample() {
    if (std::exchange(state_, State::kBetween) != State::kInSample) return;
    Release({});
    std::array<int64_t, kMaxValueTypes> values{};
    values[2 * event_] = period_;
    values[2 * event_ + 1] = 1;
    std::ranges::reverse(frames_);
    builder_.AddStack(frames_, labels_, std::span(values).first(2 * events_.size()));
    ++samples_;
    ++events_[event_].samples;
    events_[event_].unnamed += !frames_.empty() && unnamed_;
    frames_.clear();
  }

  // The names depend on which event is the default, which only the whole file shows.
  Status NameValues(Profile& profile) const {
    const size_t chosen = std::ranges::max_element(events_, {}, &Event::Rank) - events_.begin();
    std::set<std::string> names;
    for (size_t index = 0; index < events_.size(); ++index) {
      const Event& event = events_[index];
      ValueType& periods = profile.value_types[2 * index];
      ValueType& count = profile.value_types[2 * index + 1];
      periods = {index == chosen && event.IsTime() ? "cpu" : ToValidUtf8(event.name),
                 event.IsTime() ? "nanoseconds" : "count"};
      count = {index == chosen ? "samples" : periods.name + "_samples", "count"};
      if (!names.insert(periods.name).second || !names.insert(count.name).second) {
        return Fail(ErrorKind::kInvalid,
                    "the event {} has the name of another value; record it under another name",
                    Quote(event.name));
      }
    }
    const Event& event = events_[chosen];
    profile.default_value = 2 * chosen + (event.has_periods ? 0 : 1);
    profile.quality.samples = event.samples;
    profile.quality.unnamed = event.unnamed;
    if (!event.has_periods)
      profile.quality.notes.emplace("perf script printed no periods, so each sample weighs 1");
    if (events_.size() > 1) {
      profile.quality.notes.insert(
          fmt::format("the file has {} events, and the default is {}; choose another with --value",
                      events_.size(), Quote(event.name)));
    }
    if (profile.functions.empty())
      profile.quality.notes.emplace("no sample has a frame; run perf script with -F +ip,+sym,+dso");
    return {};
  }

  TextLines& lines_;
  const ReadOptions& options_;
  ProfileBuilder builder_{std::vector<ValueType>()};
  std::vector<Event> events_;
  uint64_t samples_ = 0;
  State state_ = State::kBetween;

  // What the file has had so far. A line that lacks it is no header.
  bool has_headers_ = false;
  bool timed_ = false;
  bool numbered_ = false;
  bool had_module_ = false;

  // The sample being read.
  size_t event_ = 0;
  int64_t period_ = 0;
  std::array<std::string, 3> task_;  // What `labels_` was made from.
  LabelSetId labels_ = kNoLabels;
  std::vector<FrameId> frames_;  // Innermost first.
  HeldFrame held_;
  bool only_own_frame_ = false;
  bool unnamed_ = false;
};

}  // namespace

Result<Profile> ReadPerfScript(TextLines& lines, const ReadOptions& options) {
  return PerfScriptReader(lines, options).Read();
}

}  // namespace sonde
