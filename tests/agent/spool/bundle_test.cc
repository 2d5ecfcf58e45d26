#include "schema/bundle.h"

#include <sys/mman.h>

#include "base/file.h"
#include "base/random.h"
#include "base/unique_fd.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

link::Chunk WindowOf(const std::string& bytes) {
  return {.id = {1, 2}, .session = "s", .size = bytes.size(), .bytes = bytes};
}

const link::RunReport kReport{.session = "s", .windows = 1};

std::string BundleOf(const link::Chunk& window) {
  const UniqueFd fd(memfd_create("bundle", MFD_CLOEXEC));
  BundleWriter writer =
      Must(BundleWriter::Start(fd.get(), {"hash", {.secret = "hunter2", .name = "a"}}));
  Must(writer.AddWindow(window));
  Must(writer.AddReport(kReport));
  Must(writer.Finish());
  lseek(fd.get(), 0, SEEK_SET);
  return Must(ReadAll(fd.get()));
}

Result<std::vector<link::Message>> Read(const std::string& bytes) {
  const UniqueFd fd(memfd_create("bundle", MFD_CLOEXEC));
  SONDE_TRY(WriteAll(fd.get(), bytes));
  lseek(fd.get(), 0, SEEK_SET);
  SONDE_ASSIGN(BundleReader reader, BundleReader::Open(fd.get()));
  std::vector<link::Message> messages = {reader.head().hello};
  while (true) {
    SONDE_ASSIGN(const std::optional<link::Message> message, reader.Next());
    if (!message) return messages;
    messages.push_back(*message);
  }
}

TEST_CASE("a bundle carries a window larger than a message, and no secret") {
  const link::Chunk window = WindowOf(RandomBytes(3 * link::kMaxMessageBytes + 1));
  const std::string bundle = BundleOf(window);
  CHECK(bundle.find("hunter2") == std::string::npos);
  CHECK((Must(Read(bundle)) ==
         std::vector<link::Message>{link::Hello{.name = "a"}, window, kReport}));
}

TEST_CASE("every truncation and every changed byte of a bundle is named as such") {
  const std::string bundle = BundleOf(WindowOf("profile"));
  for (size_t at = 0; at < bundle.size(); ++at) {
    REQUIRE_THAT(MustFail(Read(bundle.substr(0, at))), Has("truncated"));
    std::string changed = bundle;
    changed[at] ^= 0x10;
    REQUIRE_THAT(MustFail(Read(changed)), Has(at < 4   ? "not a bundle"
                                              : at < 8 ? "upgrade"
                                                       : "damaged"));
  }
  CHECK_THAT(MustFail(Read(bundle + bundle)), Has("follows the end"));
}

}  // namespace
}  // namespace sonde
