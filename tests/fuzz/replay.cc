// Runs a fuzz target once over each file that is named, without libFuzzer.
#include "base/file.h"
#include "tests/fuzz/target.h"

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const sonde::Result<std::string> input = sonde::ReadFile(argv[i]);
    std::fprintf(stderr, "%s\n", input.ok() ? argv[i] : input.error().message.c_str());
    if (!input.ok()) return 1;
    LLVMFuzzerTestOneInput(sonde::AsBytes(*input).data(), input->size());
  }
}
