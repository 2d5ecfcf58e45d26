#include "cli/browser.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <thread>
#include <vector>

#include "base/text.h"

namespace sonde {
namespace {

using namespace std::chrono_literals;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return std::string(Trim(value == nullptr ? "" : value));
}

bool HasDesktop() { return !Variable("DISPLAY").empty() || !Variable("WAYLAND_DISPLAY").empty(); }

// `command` is a program, or words with spaces between, where %s stands for the file.
std::vector<std::string> WordsOf(const std::string& command, const std::string& path) {
  if (access(command.c_str(), X_OK) == 0) return {command, path};
  std::vector<std::string> words;
  bool placed = false;
  for (const std::string_view part : Split(command, ' ')) {
    if (part.empty()) continue;
    std::string& word = words.emplace_back(part);
    if (const size_t at = word.find("%s"); at != word.npos && words.size() > 1) {
      word.replace(at, 2, path);
      placed = true;
    }
  }
  if (!placed) words.push_back(path);
  return words;
}

Result<pid_t> Start(std::vector<std::string> words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  // The browser may outlive us, and must then hold neither our pipes nor our terminal.
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t pid = 0;
  const int error =
      posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return SystemError(error, "cannot run " + Quote(words[0]));
  return pid;
}

// An opener ends at once, and a browser that was not running goes on.
Status AwaitEarlyFailure(pid_t pid, const std::string& program) {
  for (auto waited = 0ms; waited < 2s; waited += 20ms) {
    int status = 0;
    if (waitpid(pid, &status, WNOHANG) != 0) {
      if (status == 0) break;
      return Fail("{} failed", Quote(program));
    }
    std::this_thread::sleep_for(20ms);
  }
  return {};
}

}  // namespace

bool HasBrowser() { return HasDesktop() || !Variable("BROWSER").empty(); }

Status OpenInBrowser(const std::string& path) {
  // So that it looks like neither a flag nor an address.
  std::error_code error;
  const std::string absolute = std::filesystem::absolute(path, error);
  if (error) return SystemError(error.value(), "cannot find " + Printable(path));
  unsetenv("SONDE_TOKEN");
  unsetenv("SONDE_AGENT_TOKEN");

  const std::string chosen = Variable("BROWSER");
  const std::string commands = chosen.empty() ? "xdg-open" : chosen;
  Status outcome = Fail("BROWSER names no program");
  for (const std::string_view command : Split(commands, ':')) {
    if (Trim(command).empty()) continue;
    const std::vector<std::string> words = WordsOf(std::string(Trim(command)), absolute);
    const Result<pid_t> pid = Start(words);
    if (pid) return AwaitEarlyFailure(*pid, words[0]);
    outcome = pid.error();
  }
  return outcome;
}

}  // namespace sonde
