// The command line of a program: flags in, help or an exit code out. For the main thread.
//
//   CommandLine line("sonde", "Profiles programs.");
//   Command& top = line.root().AddCommand("top", "Lists the hottest functions.");
//   auto& flags = top.Keep<TopFlags>();
//   top.AddPositionals("FILE", &flags.files, "Profiles to read").Required();
//   top.AddFlag("--json", &flags.json, "Print JSON");
//   top.OnRun([&flags] { return RunTop(flags); });
//   return line.Run(argc, argv);
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/config_file.h"
#include "base/result.h"

namespace sonde {

inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

// Errors never repeat the value of a text option, as it may be a secret.
class Option {
 public:
  Option& Required();
  // Used when the option is not given, unless the variable is empty. Help shows only its name.
  Option& Environment(std::string variable);

 private:
  friend class Command;
  friend class CommandLine;
  struct State;
  std::shared_ptr<State> state_;
};

class Command {
 public:
  // Gives the exit code. An error is printed, and exits with 2 if it is ErrorKind::kInvalid,
  // else 1.
  using Action = std::function<Result<int>()>;

  Command& AddCommand(const std::string& name, const std::string& description);

  // A new T that lives as long as the command line, for options to write to.
  template <typename T>
  T& Keep() {
    auto kept = std::make_shared<T>();
    kept_.push_back(kept);
    return *kept;
  }

  // `names` is like "--hz" or "-o,--output", and `value_name` like "FILE". What a string or an
  // integer holds beforehand is its default, which help shows. Only a vector's option may repeat.
  Option& AddOption(const std::string& names, const std::string& value_name, std::string* target,
                    const std::string& help);
  Option& AddOption(const std::string& names, const std::string& value_name,
                    std::optional<std::string>* target, const std::string& help);
  Option& AddOption(const std::string& names, const std::string& value_name,
                    std::vector<std::string>* target, const std::string& help);
  Option& AddInteger(const std::string& names, int64_t* target, int64_t lowest, int64_t highest,
                     const std::string& help);
  void AddFlag(const std::string& names, bool* target, const std::string& help);
  Option& AddPositional(const std::string& name, std::string* target, const std::string& help);
  Option& AddPositionals(const std::string& name, std::vector<std::string>* target,
                         const std::string& help);

  // Adds --config FILE, a TOML file whose keys are this command's options, with _ for -. An option
  // beats its environment variable, which beats the file. Any other key is refused.
  Option& AddConfigFile();
  // Lets that file hold tables written as [[name]], each with any of `keys`.
  void AddConfigTables(const std::string& name, std::vector<std::string> keys,
                       std::vector<ConfigTable>* target);

  // Takes all that follows `--`. When there is something, wrong usage and errors of the action exit
  // with `failure_code`, so that they differ from the codes of that command.
  void AddTrailingCommand(std::vector<std::string>* target, int failure_code);

  // The heading in help for the options added from now on. Empty goes back to the usual one.
  void SetGroup(const std::string& heading);
  // Text below the options in help, such as examples.
  void SetFooter(const std::string& text);

  // A command without an action needs one of its subcommands.
  void OnRun(Action action);

 private:
  friend class CommandLine;
  struct State;
  Command() = default;
  Option& Add(const std::string& names, const std::string& value_name, const std::string& help,
              bool repeats, std::function<Status(const std::string&)> store);

  std::shared_ptr<State> state_;
  std::vector<std::shared_ptr<void>> kept_;
};

class CommandLine {
 public:
  // Adds --help and --version.
  CommandLine(const std::string& program, const std::string& description);

  Command& root() { return root_; }

  // Parses, runs the chosen command's action, and returns the exit code.
  int Run(int argc, const char* const* argv);

 private:
  Command root_;
};

// For an option's value: a whole number in a range, or ErrorKind::kInvalid naming `option`.
Result<int64_t> ParseIntegerOption(std::string_view option, std::string_view text, int64_t lowest,
                                   int64_t highest);

}  // namespace sonde
