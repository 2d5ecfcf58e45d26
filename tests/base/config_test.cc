#include <cstdlib>

#include "base/command_line.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

namespace sonde {
namespace {

using Texts = std::vector<std::string>;

struct Configured {
  int Run(std::string_view toml, std::vector<const char*> arguments = {}) {
    CommandLine line("program", "");
    Command& command = line.root();
    command.AddConfigFile();
    command.AddOption("--user-name", "TEXT", &name, "").Environment("SONDE_TEST_NAME").Required();
    command.AddInteger("--hz", &hz, 1, 100, "");
    command.AddFlag("--quiet", &quiet, "");
    command.AddOption("--label", "KEY=VALUE", &labels, "");
    command.AddOption("--path", "DIR", &paths, "");
    command.AddConfigTables("job", {"every", "target.pid"}, &jobs);
    command.OnRun([] { return kExitSuccess; });
    const std::string path = directory.Write("a.toml", toml);
    arguments.insert(arguments.begin(), {"program", "--config", path.c_str()});
    return line.Run(static_cast<int>(arguments.size()), arguments.data());
  }

  TemporaryDirectory directory;
  std::string name;
  int64_t hz = 0;
  bool quiet = false;
  Texts labels;
  Texts paths;
  std::vector<ConfigTable> jobs;
};

TEST_CASE_METHOD(Configured, "a file gives every kind of option, and tables") {
  REQUIRE(Run("\xef\xbb\xbfuser_name = 'é'\r\nhz = 19\nquiet = true\npath = ['a', 'b']\n"
              "[label]\nrack = 12\nzone = 'eu'\n[[job]]\nevery = '1h'\ntarget = {pid = "
              "7}\n[[job]]\n") == kExitSuccess);
  CHECK(name == "é");
  CHECK(hz == 19);
  CHECK(quiet);
  CHECK(paths == Texts{"a", "b"});
  CHECK(labels == Texts{"rack=12", "zone=eu"});
  REQUIRE(jobs.size() == 2);
  CHECK(jobs[0].where == directory / "a.toml:8");
  CHECK(jobs[0].values == std::map<std::string, std::string>{{"every", "1h"}, {"target.pid", "7"}});
}

TEST_CASE_METHOD(Configured, "an option beats the environment, which beats the file") {
  const char* toml = "user_name = 'file'\nquiet = false\npath = ['file']";
  setenv("SONDE_TEST_NAME", "environment", 1);
  CHECK(Run(toml, {"--quiet", "--path", "option"}) == kExitSuccess);
  CHECK(name == "environment");
  CHECK(quiet);
  CHECK(paths == Texts{"option"});
  CHECK(Run(toml, {"--user-name", "option"}) == kExitSuccess);
  CHECK(name == "option");
  unsetenv("SONDE_TEST_NAME");
}

TEST_CASE_METHOD(Configured,
                 "a key or a value that does not fit is wrong usage, even if overridden") {
  for (const char* toml : {"herz = 1", "hz = '1'", "hz = 101", "quiet = 1", "user_name = 1",
                           "path = [1]", "label = {release = 1.10}", "[job]", "[[job]]\nevry = 1",
                           "[[job]]\ntarget = 1", "config = 'b.toml'", "hz = 1\nhz = 2"}) {
    INFO(toml);
    CHECK(Run(toml, {"--user-name", "x"}) == kExitUsage);
  }
}

TEST_CASE("a file that is not TOML is refused by line, without its values") {
  const TemporaryDirectory directory;
  for (const char* value : {"secret", "'secret", "\"\\secret\"", "1 secret", "0xsecret", "tsecret",
                            "99999999999999999999"}) {
    const std::string error =
        MustFail(ReadConfigFile(directory.Write("a.toml", std::string("\ntoken = ") + value)));
    CHECK_THAT(error, Has("a.toml:2: not valid TOML") && !Has("secr") && !Has("99999999"));
  }
}

}  // namespace
}  // namespace sonde
