#include "profile/formats/folded_reader.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "profile/builder.h"
#include "profile/formats/folded.h"
#include "profile/value_text.h"

namespace sonde {
namespace {

// Holds every int64_t exactly.
using Weight = long double;

constexpr size_t kNowhere = std::string_view::npos;
constexpr Weight kMaxTotal = INT64_MAX;
constexpr Weight kMaxRoundedShare = 0.01L;  // Of the total. Past it, weights are scaled instead.
constexpr std::array<std::string_view, 4> kScaledUnits = {"", "thousandths", "millionths",
                                                          "billionths"};

bool IsDigits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == kNowhere;
}

std::string_view LastWord(std::string_view text) {
  return text.substr(text.find_last_of(" \t") + 1);
}

bool StartsLikeNumber(std::string_view word) {
  return IsDigits(word.substr(std::min(word.find_first_not_of("+-.("), word.size()), 1));
}

// Such as 1.234, which is over a thousand in much of the world.
bool MayBeGrouped(std::string_view word) {
  const size_t point = word.find('.');
  return point >= 1 && point <= 3 && word.size() == point + 4 && word.front() != '0' &&
         IsDigits(word.substr(point + 1));
}

Result<Weight> ParseWeight(std::string_view word) {
  const std::string_view number = word.substr(word.starts_with('+') ? 1 : 0);
  if (const auto whole = ParseInteger<uint64_t>(number)) return static_cast<Weight>(*whole);
  double value = 0;
  const char* end = number.data() + number.size();
  const std::from_chars_result parsed = std::from_chars(number.data(), end, value);
  if (parsed.ptr != end || parsed.ec != std::errc() || !std::isfinite(value)) {
    return Fail(
        ErrorKind::kInvalid,
        "cannot read the weight {}; write it like 1234 or 12.5, with no unit, comma or grouping",
        Quote(word));
  }
  if (value < 0) {
    return Fail(ErrorKind::kInvalid,
                "the weight {} is negative; to compare two profiles, give both to sonde diff",
                Quote(word));
  }
  return static_cast<Weight>(value);
}

// Folded text does not say what kind of code a frame is, but for the kernel's.
FrameDescription Describe(std::string_view name) {
  FrameDescription frame = {.name = name.empty() ? "[unknown]" : name, .kind = FrameKind::kUnknown};
  if (name.size() > kKernelSuffix.size() && name.ends_with(kKernelSuffix)) {
    frame.name.remove_suffix(kKernelSuffix.size());
    frame.kind = FrameKind::kKernel;
  }
  const size_t hex = frame.name.rfind("0x");
  if (hex != kNowhere && ParseInteger<uint64_t>(frame.name.substr(hex + 2), 16)) {
    frame.unnamed = hex == 0 || frame.name[hex - 1] == '+';
    if (frame.unnamed && hex > 0) frame.module = frame.name.substr(0, hex - 1);
  }
  frame.unnamed |= frame.name == "[unknown]";
  return frame;
}

ValueType ValueTypeOf(FoldedUnit unit) {
  switch (unit) {
    case FoldedUnit::kSamples:
      return {"samples", "count"};
    case FoldedUnit::kNanoseconds:
      return {"cpu", "nanoseconds"};
    case FoldedUnit::kBytes:
      return {"bytes", "bytes"};
    case FoldedUnit::kUnknown:
      break;
  }
  return {"weight", ""};
}

// Whole weights. What one stack's rounding leaves over goes to the next, so the total is kept.
struct Rounded {
  Rounded(const std::vector<Weight>& exact, Weight scale) {
    Weight carried = 0;
    for (const Weight weight : exact) {
      const Weight scaled = weight * scale;
      Weight whole = std::floor(scaled);
      carried += scaled - whole;
      if (scaled != whole && carried >= 0.5L) {
        whole += 1;
        carried -= 1;
      }
      moved += std::abs(scaled - whole);
      vanished += weight > 0 && whole == 0;
      total += whole;
      weights.push_back(static_cast<int64_t>(std::min(whole, kMaxTotal)));
    }
  }

  std::vector<int64_t> weights;
  Weight total = 0;
  Weight moved = 0;
  size_t vanished = 0;
};

class FoldedReader {
 public:
  FoldedReader(TextLines& lines, const ReadOptions& options, FoldedUnit unit)
      : lines_(lines), options_(options), unit_(unit) {}

  Result<Profile> Read() && {
    while (true) {
      SONDE_ASSIGN(const std::optional<std::string_view> line, lines_.Next());
      if (!line) break;
      SONDE_TRY(ReadLine(*line));
    }
    SONDE_TRY(lines_.Finish(stack_lines_, builder_.quality()));
    SONDE_TRY(CheckAmbiguity());
    SONDE_TRY(AddWeights());
    Profile profile = std::move(builder_).Finish();
    if (unit_ == FoldedUnit::kSamples) CountSamples(profile);
    return profile;
  }

 private:
  Status ReadLine(std::string_view line) {
    const std::string_view text = Trim(line);
    if (text.empty()) return {};
    const std::string_view word = LastWord(text);
    const std::string_view stack = Trim(text.substr(0, text.size() - word.size()));
    const bool has_frames = text.find(';') != kNowhere;
    // A line may be only a weight, after the space that follows its empty stack.
    const bool weighted = StartsLikeNumber(word) && (!stack.empty() || line.front() == ' ');
    // Ruby has names such as #<Class:Order>.
    if ((text.starts_with('#') && !text.starts_with("#<")) || text.starts_with("// ")) {
      if (has_frames && weighted) return lines_.Skip(line, "is a comment that looks like a stack");
      return {};
    }
    if (!weighted && !has_frames) return lines_.Skip(line, "has no weight");
    if (!weighted) {
      return lines_.At(
          Fail(ErrorKind::kInvalid,
               "the stack {} has no weight; end it with a space and a number, or remove it",
               Quote(text)));
    }
    const Status added = AddLine(stack, text[stack.size()] == '\t', word);
    return added ? added : lines_.At(added.error());
  }

  Status AddLine(std::string_view stack, bool tabbed, std::string_view word) {
    SONDE_ASSIGN(const Weight weight, ParseWeight(word));
    SONDE_TRY(WatchNumbers(stack, tabbed, word));
    total_ += weight;
    if (total_ > kMaxTotal)
      return Fail(ErrorKind::kLimit, "the weights add up to more than 2^63 - 1");
    if (weight == 0) return {};
    SONDE_ASSIGN(const NodeId leaf, AddFrames(stack));
    if (leaf >= weights_.size()) weights_.resize(leaf + size_t{1});
    weights_[leaf] += weight;
    return {};
  }

  // Gathers what CheckAmbiguity needs, since one line alone seldom shows how numbers are written.
  Status WatchNumbers(std::string_view stack, bool tabbed, std::string_view word) {
    if (++stack_lines_ == 1) first_line_ = lines_.number();
    const std::string_view before = LastWord(stack);
    if (before.size() < stack.size() && IsDigits(before) &&
        (!tabbed || stack[stack.size() - before.size() - 1] == '\t')) {
      ++two_number_lines_;
      if (before.size() <= 3 && word.size() == 3 && IsDigits(word) && !tabbed) {
        if (spaced_line_ == 0) spaced_line_ = lines_.number();
        if (word.front() == '0') {
          return Fail(ErrorKind::kInvalid, "the weight \"{} {}\" has a space in it; remove it",
                      before, word);
        }
      }
    }
    if (MayBeGrouped(word)) {
      if (grouped_.empty())
        grouped_ = fmt::format("line {}: the weight {}", lines_.number(), Quote(word));
    } else if (IsDigits(word) && word.size() <= 3) {
      has_small_whole_ = true;
    } else {
      is_ungrouped_ = true;
    }
    return {};
  }

  Status CheckAmbiguity() {
    if (two_number_lines_ == stack_lines_) {
      return Fail(ErrorKind::kInvalid,
                  "from line {} on, each line ends in two numbers, as in a differential folded "
                  "file; give the two profiles to sonde diff, or if the first number is part of a "
                  "name, put a tab before the weight",
                  first_line_);
    }
    if (!grouped_.empty() && has_small_whole_ && !is_ungrouped_) {
      return Fail(ErrorKind::kInvalid,
                  "{} may be a fraction or thousands; remove the point from thousands, or add a 0 "
                  "to a fraction",
                  grouped_);
    }
    if (spaced_line_ != 0 && !is_ungrouped_) {
      builder_.quality().notes.insert(fmt::format(
          "line {} ends in two numbers; the first was read as part of a name, not as thousands",
          spaced_line_));
    }
    return {};
  }

  Result<NodeId> AddFrames(std::string_view stack) {
    // As a spreadsheet saves a cell.
    if (stack.starts_with('"') && stack.find('"', 1) == stack.size() - 1)
      stack = stack.substr(1, stack.size() - 2);
    if (stack == kNoStack) return kRootNode;
    NodeId node = kRootNode;
    for (size_t depth = 1; !stack.empty(); ++depth) {
      SONDE_TRY(options_.CheckFrames(depth));
      const size_t end = std::min(stack.find(';'), stack.size());
      const std::string_view name = Trim(stack.substr(0, end));
      stack.remove_prefix(std::min(end + 1, stack.size()));
      const bool incomplete = depth == 1 && name == "[incomplete]";
      node = builder_.Child(
          node, incomplete ? builder_.IncompleteFrame() : builder_.InternFrame(Describe(name)));
      if (stack.empty() && name == "[other]") {
        builder_.quality().notes.emplace(
            "[other] was read as a function; if the file was cut, other functions may lack some of "
            "its weight");
      }
    }
    SONDE_TRY(options_.CheckMemory(builder_.Bytes() + weights_.size() * sizeof(Weight)));
    return node;
  }

  Status AddWeights() {
    ValueType type = ValueTypeOf(unit_);
    const bool may_scale = unit_ == FoldedUnit::kUnknown;
    Weight scale = 1;
    for (const std::string_view unit : kScaledUnits) {
      const Rounded rounded(weights_, scale);
      if (rounded.total > kMaxTotal) break;
      if (rounded.moved <= total_ * scale * kMaxRoundedShare) {
        if (scale > 1) {
          type.unit = unit;
          builder_.quality().notes.insert(
              fmt::format("the weights are fractions, so they are counted in {}", unit));
        }
        Add(rounded, std::move(type));
        return {};
      }
      if (!may_scale) break;
      scale *= 1000;
    }
    return Fail(ErrorKind::kInvalid,
                "its weights are fractions that rounding would distort; multiply them{}",
                may_scale ? "" : ", or leave out --folded-unit");
  }

  void Add(const Rounded& rounded, ValueType type) {
    constexpr Weight kBinaryError = 1e-6L;  // Ten times 0.1 is not quite 1.
    if (rounded.moved > kBinaryError || rounded.vanished > 0) {
      builder_.quality().notes.insert(fmt::format(
          "fractional weights were rounded, which moved {} of the total and left {} stacks with "
          "none",
          FormatShare(static_cast<double>(rounded.moved), static_cast<double>(rounded.total)),
          rounded.vanished));
    }
    builder_.AddValueType(std::move(type));
    for (NodeId node = 0; node < rounded.weights.size(); ++node) {
      if (rounded.weights[node] > 0)
        builder_.AddWeight(node, kNoLabels, {&rounded.weights[node], 1});
    }
  }

  static void CountSamples(Profile& profile) {
    std::vector<bool> incomplete(profile.nodes.size());
    for (NodeId node = 1; node < incomplete.size(); ++node) {
      incomplete[node] = incomplete[profile.nodes[node].parent] ||
                         profile.FunctionAt(node).kind == FrameKind::kIncomplete;
    }
    for (size_t stack = 0; stack < profile.stacks.size(); ++stack) {
      const NodeId leaf = profile.stacks[stack].leaf;
      const int64_t count = profile.values[stack];
      profile.quality.samples += count;
      if (incomplete[leaf]) profile.quality.incomplete["imported"] += count;
      if (leaf != kRootNode && profile.FunctionAt(leaf).unnamed) profile.quality.unnamed += count;
    }
  }

  TextLines& lines_;
  const ReadOptions& options_;
  FoldedUnit unit_;
  ProfileBuilder builder_{std::vector<ValueType>()};
  std::vector<Weight> weights_;  // By node. Lines add up before they are rounded.
  Weight total_ = 0;
  uint64_t stack_lines_ = 0;
  uint64_t first_line_ = 0;
  uint64_t two_number_lines_ = 0;
  uint64_t spaced_line_ = 0;  // The first that ends like "1 234".
  std::string grouped_;       // Names the first weight like 1.234.
  bool has_small_whole_ = false;
  bool is_ungrouped_ = false;  // Some weight shows that thousands are not set apart.
};

}  // namespace

Result<Profile> ReadFolded(TextLines& lines, const ReadOptions& options, FoldedUnit unit) {
  return FoldedReader(lines, options, unit).Read();
}

}  // namespace sonde
