#include "tests/agent/unwind/tracer.h"

#include <elf.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>
#include <utility>

#include "base/file.h"

namespace sonde {
namespace {

void Require(bool condition, const char* failure) {
  if (!condition) throw std::runtime_error(failure);
}

enum class Instruction { kCall, kReturn, kSystemCall, kOther };

Instruction Classify(uint64_t code) {
  const auto is_prefix = [](uint8_t byte) {
    return (byte & 0xf0) == 0x40 || byte == 0x3e || byte == 0x66 || byte == 0x67 || byte == 0xf2 ||
           byte == 0xf3;
  };
  while (is_prefix(code)) code >>= 8;
  const uint8_t opcode = code;
  if (opcode == 0xe8 || (opcode == 0xff && (code >> 11 & 7) == 2)) return Instruction::kCall;
  if (opcode == 0xc3) return Instruction::kReturn;
  return (code & 0xffff) == 0x050f ? Instruction::kSystemCall : Instruction::kOther;
}

}  // namespace

Tracer::Tracer(const std::string& program) {
  // The two take turns, which is several times faster on one CPU.
  cpu_set_t cpus{};
  CPU_SET(sched_getcpu(), &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
  pid_ = fork();
  if (pid_ == 0) {
    const std::array<const char*, 1> no_environment{};
    ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
    execle(program.c_str(), program.c_str(), nullptr, no_environment.data());
    _exit(1);
  }
  int status = 0;
  Require(pid_ > 0 && waitpid(pid_, &status, 0) == pid_ && WIFSTOPPED(status), "cannot trace");
  ptrace(PTRACE_SETOPTIONS, pid_, nullptr, PTRACE_O_EXITKILL);
  RunToEntryPoint();
}

Tracer::~Tracer() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

// The dynamic loader's start would take most of the time.
void Tracer::RunToEntryPoint() {
  const Result<std::string> vector = ReadFile(fmt::format("/proc/{}/auxv", pid_));
  Require(vector.ok(), "cannot read the auxiliary vector");
  uint64_t entry = 0;
  for (ByteReader reader(AsBytes(*vector)); !reader.empty();) {
    const auto [type, value] = reader.Read<std::array<uint64_t, 2>>();
    if (type == AT_ENTRY) entry = value;
  }
  constexpr uint64_t kBreakpoint = 0xcc;
  const uint64_t code = Word(entry);
  ptrace(PTRACE_POKETEXT, pid_, entry, kBreakpoint);
  Require(Resume(PTRACE_CONT, 0) && pc() == entry + 1, "the entry point was not reached");
  ptrace(PTRACE_POKETEXT, pid_, entry, code);
  registers_.rip = entry;
  ptrace(PTRACE_SETREGS, pid_, nullptr, &registers_);
}

bool Tracer::Resume(int request, int signal) {
  int status = 0;
  Require(ptrace(static_cast<__ptrace_request>(request), pid_, nullptr, long{signal}) == 0 &&
              waitpid(pid_, &status, 0) == pid_,
          "cannot resume the program");
  if (!WIFSTOPPED(status)) {
    pid_ = 0;
    Require(status == 0, "the program failed");
    return false;
  }
  stop_signal_ = WSTOPSIG(status);
  Require(ptrace(PTRACE_GETREGS, pid_, nullptr, &registers_) == 0, "cannot read the registers");
  return true;
}

bool Tracer::Step() {
  using Kind = TrueFrame::Kind;
  const user_regs_struct before = registers_;
  const Instruction instruction = Classify(Word(pc()));
  const int signal = std::exchange(pending_signal_, 0);
  if (!Resume(PTRACE_SINGLESTEP, signal)) return false;
  if (signal != 0) {
    callers_.push_back({Kind::kInterrupted, before.rip});
    callers_.push_back({Kind::kSignalReturn, Word(registers_.rsp)});
  } else if (stop_signal_ != SIGTRAP) {  // The signal came before the instruction.
    if (stop_signal_ != SIGCHLD) pending_signal_ = stop_signal_;
  } else if (instruction == Instruction::kCall) {
    callers_.push_back({Kind::kCall, Word(registers_.rsp)});
  } else if (instruction == Instruction::kReturn ||
             (instruction == Instruction::kSystemCall && before.rax == SYS_rt_sigreturn)) {
    Require(!callers_.empty() && callers_.back().resumes_at == pc(), "lost track of the calls");
    callers_.pop_back();
  }
  return true;
}

bool Tracer::IsInHandler() const {
  return std::any_of(callers_.begin(), callers_.end(),
                     [](const TrueFrame& frame) { return frame.kind != TrueFrame::Kind::kCall; });
}

Registers Tracer::registers() const {
  const user_regs_struct& r = registers_;
  return {{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12,
           r.r13, r.r14, r.r15, r.rip},
          (1U << SONDE_REGISTER_COUNT) - 1};
}

bool Tracer::Read(__u64 address, void* into, size_t size) const {
  const iovec here = {into, size};
  const iovec there = {reinterpret_cast<void*>(address), size};
  return process_vm_readv(pid_, &here, 1, &there, 1, 0) == static_cast<ssize_t>(size);
}

uint64_t Tracer::Word(uint64_t address) const {
  uint64_t word = 0;
  Require(Read(address, &word, sizeof word), "cannot read the program's memory");
  return word;
}

}  // namespace sonde
