// Runs through 3,000 functions of 1,001 CFI rows each: more than the sampler keeps at once.
#include "spin.h"

enum { kFunctions = 3000, kFunctionSize = 1001 };

// Each is 500 times `push %rax; pop %rax`, and `ret`. The unwind data is spelt out, because the
// assembler would take a gigabyte for 3 million directives.
extern const char rows[];
__asm__(
    ".section .eh_frame, \"a\", @progbits\n"
    "rows_cie: .long 20, 0\n.byte 1\n.asciz \"zR\"\n.byte 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, "
    "1, 0, 0\n"
    ".text\n.type rows, @function\nrows:\n"
    ".rept 3000\n"
    ".text\n1: .fill 500, 2, 0x5850\nret\n"
    ".section .eh_frame\n.long 3020\n.long . - rows_cie\n.long 1b - .\n.long 1001\n.byte 0\n"
    ".rept 500\n.long 0x41100e41\n.short 0x080e\n.endr\n.fill 7\n"
    ".endr\n"
    ".text\n.size rows, . - rows\n");

int main(void) {
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < kFunctions; i++) {
      for (int call = 0; call < 500; call++) ((void (*)(void))(rows + i * kFunctionSize))();
    }
  }
  KEEP_FRAME();
}
