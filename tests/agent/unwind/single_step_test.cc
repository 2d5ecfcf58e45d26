// Checks the walk at every instruction of a program against its true call stack.
#include <csignal>
#include <set>

#include "agent/unwind/rules.h"
#include "agent/unwind/walker.h"
#include "tests/agent/unwind/tracer.h"
#include "tests/support/elf_files.h"

namespace sonde {
namespace {

struct NoEvents final : ProcessEventSource {
  std::vector<ProcessEvent> Take() override { return {}; }
};

struct Findings {
  size_t instructions = 0;
  size_t incomplete = 0;
  std::set<std::string> incomplete_at;  // The last frame of such a walk, if it has unwind data.
  std::set<std::string> wrong_at;       // The frame whose caller was false or skipped.

  // What the program passed through.
  std::set<int> rule_kinds;
  std::set<int> plt_pushes;
  std::set<std::string> files;
  bool had_return_address_in_register = false;
};

std::string Describe(const UserFrame& frame) {
  return fmt::format("{}+{:#x}", frame.binary->path(), frame.address.value);
}

class Checker {
 public:
  explicit Checker(const std::string& program) : tracer_(program) {}

  Findings Run() {
    bool has_handler = false;
    std::set<uint64_t> interrupted_at;
    do {
      const UserFrame leaf = Check();
      // Once it can take a signal, each of the program's own instructions gets one.
      if (tracer_.IsInHandler()) {
        has_handler = true;
      } else if (has_handler && leaf.binary->path().ends_with("/program") &&
                 interrupted_at.size() < kMaxSignals &&
                 interrupted_at.insert(tracer_.pc()).second) {
        tracer_.Interrupt(SIGUSR1);
      }
    } while (tracer_.Step());
    return findings_;
  }

 private:
  static constexpr size_t kMaxSignals = 500;

  UserFrame FrameAt(const TrueFrame& frame) {
    const bool is_exact = frame.kind != TrueFrame::Kind::kCall;
    const ProcessAddress address = {frame.resumes_at - (is_exact ? 0 : 1)};
    const Mapping* mapping = processes_.Resolve(process_, address, 1, true);
    if (mapping == nullptr) FAIL(fmt::format("nothing is mapped at {:#x}", address.value));
    return FrameIn(*mapping, address, is_exact);
  }

  UserFrame Check() {
    std::vector<UserFrame> expected = {FrameAt({TrueFrame::Kind::kInterrupted, tracer_.pc()})};
    for (auto frame = tracer_.callers().rbegin(); frame != tracer_.callers().rend(); ++frame) {
      expected.push_back(FrameAt(*frame));
    }
    std::vector<UserFrame> frames;
    const WalkState state = walker_.Walk(process_, 1, {tracer_.registers()}, tracer_, frames);
    const auto [found, missed] = std::mismatch(
        frames.begin(), frames.end(), expected.begin(), expected.end(), [](auto& a, auto& b) {
          return a.binary == b.binary && a.address == b.address && a.interrupted == b.interrupted;
        });
    ++findings_.instructions;
    const UserFrame& last_true = found == frames.begin() ? expected.front() : found[-1];
    if (found != frames.end() || (state == SONDE_WALK_COMPLETE && missed != expected.end())) {
      findings_.wrong_at.insert(Describe(last_true));
    } else if (state != SONDE_WALK_COMPLETE) {
      ++findings_.incomplete;
      if (RuleAt(*last_true.binary, last_true.address).row) {
        findings_.incomplete_at.insert(Describe(last_true));
      }
    }
    Note(expected.front());
    return expected.front();
  }

  void Note(const UserFrame& leaf) {
    const FullRule full = RuleAt(*leaf.binary, leaf.address);
    findings_.rule_kinds.insert(full.rule.kind);
    if (full.rule.kind == SONDE_RULE_PLT) findings_.plt_pushes.insert(full.rule.extra);
    findings_.files.insert(leaf.binary->path());
    if (full.row && full.row->return_address().kind == RegisterRule::Kind::kRegister) {
      findings_.had_return_address_in_register = true;
    }
  }

  Tracer tracer_;
  NoEvents events_;
  ProcessTable processes_{events_};
  Process& process_ = processes_.At(tracer_.pid(), 1);
  Walker walker_{processes_};
  Findings findings_;
};

Findings StepThrough(Arguments flags, const std::string& compiler = "gcc") {
  const TemporaryDirectory folder;
  flags.emplace_back("-Wl,-z,lazy");
  const std::string source = Must(ReadFile(SourcePath("tests/agent/unwind/stepped.c")));
  const std::string program = Compile(folder, "stepped.c", source, flags, compiler);
  Findings findings = Checker(program).Run();
  fmt::print("{} of {} walks are incomplete\n", findings.incomplete, findings.instructions);
  CAPTURE(findings.wrong_at);
  CHECK(findings.wrong_at.empty());
  CAPTURE(findings.incomplete_at);
  CHECK(findings.incomplete_at.empty());
  CHECK(findings.files.contains("[vdso]"));
  CHECK(findings.rule_kinds.contains(SONDE_RULE_SIGNAL));
  CHECK(findings.had_return_address_in_register);
  return findings;
}

// The C runtime's start files have a few instructions without unwind data.
void CheckIsWhole(const Findings& findings) {
  CHECK(findings.incomplete < findings.instructions / 200);
  CHECK(findings.rule_kinds.contains(SONDE_RULE_FP_LOAD));
}

TEST_CASE("the walk is the true call stack at every instruction, with lazy binding") {
  const Findings findings = StepThrough({"-fomit-frame-pointer", "-fcf-protection=none"});
  CheckIsWhole(findings);
  CHECK(findings.plt_pushes.contains(11));
  CHECK(findings.files.size() == 4);  // The dynamic loader too.
}

TEST_CASE("the walk is the true call stack at every instruction, with endbr64 in the PLT") {
  const Findings findings =
      StepThrough({"-fomit-frame-pointer", "-fcf-protection", "-Wl,-z,ibtplt"});
  CheckIsWhole(findings);
  CHECK((findings.plt_pushes.contains(9) || findings.plt_pushes.contains(10)));
}

TEST_CASE("the walk is the true call stack at every instruction, from .debug_frame") {
  CheckIsWhole(StepThrough({"-fomit-frame-pointer", "-g", "-fno-asynchronous-unwind-tables"}));
}

TEST_CASE("the walk is the true call stack at every instruction, without .eh_frame_hdr") {
  CheckIsWhole(StepThrough({"-fomit-frame-pointer", "-static", "-Wl,--no-eh-frame-hdr"}));
}

void CheckFramePointers(const std::string& compiler, const std::string& level) {
  const Findings findings = StepThrough(
      {level, "-fno-omit-frame-pointer", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"},
      compiler);
  CHECK(findings.incomplete < findings.instructions / 20);
}

TEST_CASE("with frame pointers alone no frame is false or skipped in unoptimized code") {
  CheckFramePointers("gcc", "-O0");
}

TEST_CASE("with frame pointers alone no frame is false or skipped in GCC's optimized code") {
  CheckFramePointers("gcc", "-O2");
}

TEST_CASE("with frame pointers alone no frame is false or skipped in Clang's optimized code") {
  CheckFramePointers("clang", "-O2");
}

}  // namespace
}  // namespace sonde
