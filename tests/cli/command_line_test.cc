#include "base/command_line.h"

#include <cstdlib>

#include "cli/recording_flags.h"
#include "tests/support/files.h"
#include "tests/support/subprocess.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

// A program with one nested command, `tool job start`.
struct Tool {
  int Run(std::vector<const char*> arguments) {
    CommandLine line("tool", "A tool");
    Command& start = line.root().AddCommand("job", "Jobs").AddCommand("start", "Starts one");
    start.AddOption("--token", "TOKEN", &token, "A secret").Environment("TOOL_TOKEN").Required();
    start.AddOption("--label", "KEY=VALUE", &labels, "A label");
    start.AddInteger("--count", &count, 1, 9, "How many");
    start.AddPositional("NAME", &name, "Its name");
    start.AddTrailingCommand(&command, 125);
    start.OnRun([this] { return result; });
    arguments.insert(arguments.begin(), {"tool", "job", "start"});
    return line.Run(static_cast<int>(arguments.size()), arguments.data());
  }

  std::string token;
  std::vector<std::string> labels;
  int64_t count = 1;
  std::string name;
  std::vector<std::string> command;
  Result<int> result = 7;
};

TEST_CASE("options, positionals and a trailing command reach a nested command") {
  Tool tool;
  CHECK(tool.Run({"--token=t", "--label", "a=1,2", "--label", "[b]", "n", "--count", "3", "--",
                  "ls", "--help", "--", ""}) == 7);
  CHECK(tool.token == "t");
  CHECK(tool.labels == Arguments{"a=1,2", "[b]"});
  CHECK(tool.count == 3);
  CHECK(tool.name == "n");
  CHECK(tool.command == Arguments{"ls", "--help", "--", ""});
}

TEST_CASE("the environment stands in for an option that is not given") {
  Tool tool;
  CHECK(tool.Run({}) == 2);
  setenv("TOOL_TOKEN", "from the environment", 1);
  CHECK(tool.Run({}) == 7);
  CHECK(tool.token == "from the environment");
  CHECK(tool.Run({"--token", "given"}) == 7);
  CHECK(tool.token == "given");
  unsetenv("TOOL_TOKEN");
}

TEST_CASE("failures exit with 1, wrong usage with 2, and both with 125 before a trailing command") {
  CHECK(Tool().Run({"--token", "t", "--count", "10"}) == 2);
  CHECK(Tool().Run({"--token", "t", "--token", "u"}) == 2);
  CHECK(Tool().Run({"--token", "t", "one", "two"}) == 2);
  CHECK(Tool().Run({"--token", "t", "--wrong", "--", "ls"}) == 125);
  CHECK(Tool{.result = Fail("no")}.Run({"--token", "t"}) == 1);
  CHECK(Tool{.result = Fail(ErrorKind::kInvalid, "no")}.Run({"--token", "t"}) == 2);
  CHECK(Tool{.result = Fail("no")}.Run({"--token", "t", "--", "ls"}) == 125);
}

TEST_CASE("a usage error names the mistake and repeats no secret") {
  const std::string secret = "0123456789abcdef0123456789abcdef";
  const Outcome misspelt = Run({Program("sonde"), "top", "a", "--tokn=" + secret});
  CHECK(misspelt.code == 2);
  CHECK(misspelt.err == "sonde: unknown option \"--tokn\"\nRun 'sonde top --help' for usage.\n");
  CHECK_THAT(Run({Program("sonde"), secret}).err, Has("unknown command") && !Has("789abc"));
  CHECK_THAT(OutputOf({Program("sonde"), "top", "--help"}), Has("sonde top [OPTIONS] FILE..."));
}

TEST_CASE("recording flags become options, and wrong ones are named") {
  const RecordingOptions options =
      Must(RecordingFlags{.hz = "999", .duration = "2m", .stacks = "user", .name = "ng*"}.Parse());
  CHECK(options.hz == 999);
  CHECK(options.duration == std::chrono::seconds(120));
  CHECK(options.stacks == Stacks::kUser);
  CHECK(options.target.kind == Target::Kind::kName);
  CHECK(options.target.text == "ng*");
  CHECK_FALSE(Must(RecordingFlags().Parse()).duration.has_value());

  CHECK_THAT(MustFail(RecordingFlags{.hz = "10001"}.Parse()), Has("from 1 to 10000"));
  CHECK_THAT(MustFail(RecordingFlags{.pid = "0"}.Parse()), Has("--pid"));
  CHECK_THAT(MustFail(RecordingFlags{.pid = "1", .all = true}.Parse()), Has("only one of"));
  CHECK_THAT(MustFail(RecordingFlags{.duration = "0s"}.Parse()), Has("--duration"));
  CHECK_THAT(MustFail(RecordingFlags{.kind = "event"}.Parse()), Has("--event"));
  CHECK_THAT(MustFail(RecordingFlags{.sampler = "ptrace"}.Parse()), Has("auto, bpf"));
}

}  // namespace
}  // namespace sonde
