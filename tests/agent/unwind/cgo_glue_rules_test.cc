#include "agent/unwind/cgo_glue_rules.h"

#include "tests/support/elf_files.h"

namespace sonde {
namespace {

TEST_CASE("each call in C glue gets the frame size that it is made with, or no rule") {
  const TemporaryDirectory folder;
  const std::string path = Compile(folder, "a.s", R"(
    .globl main
    main: push %rbx
          add $-128, %rsp
          call main
    plain: test %eax, %eax
          jne late
          sub $8, %rsp
          pushq 8(%rbx)
          call main
    pushed: pop %rdx
          pop %rcx
          mov $0xe8, %eax
          call main
    popped: sub $-128, %rsp
          pop %rbx
          ret
    late: call main
    branched: sub %rax, %rsp
          call main
    end:  ret
    .section .note.GNU-stack)");
  const auto symbols = SymbolsOf(path);
  std::map<ElfAddress, int> sizes;
  ForEachCgoGlueRule(*OpenElf(path), {symbols.at("main"), symbols.at("end")},
                     [&](ElfRange range, sonde_rule rule) { sizes[range.end] = rule.cfa_offset; });
  CHECK(sizes == std::map<ElfAddress, int>{{symbols.at("plain"), 144},
                                           {symbols.at("pushed"), 160},
                                           {symbols.at("popped"), 144},
                                           {symbols.at("branched"), 144}});
}

}  // namespace
}  // namespace sonde
