// A TOML file of settings, as plain values that know where they were written. No error repeats a
// value, as it may be a secret.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"

namespace sonde {

struct ConfigValue {
  enum class Type { kText, kInteger, kFraction, kBoolean, kTime, kArray, kTable };

  Type type = Type::kTable;
  std::string key;    // For an item of an array, the array's.
  std::string where;  // FILE:LINE
  std::string text;   // Of a text, a number or a boolean.
  std::vector<ConfigValue> items;

  // "FILE:LINE: KEY must be `wanted`, not ...".
  Error WrongType(std::string_view wanted) const;
  // Names the closest of `known`, or else all of them.
  Error UnknownKey(std::span<const std::string> known) const;
};

// One [[name]] of a file.
struct ConfigTable {
  std::string where;  // FILE:LINE, for errors about its values.
  // Numbers and booleans as text. The keys of an inner table read like "target.name".
  std::map<std::string, std::string> values;
};

// What an option takes in a file. Pairs are a table, or a list of KEY=VALUE.
enum class ConfigShape { kText, kInteger, kBoolean, kList, kPairs };

// The values that `value` stands for, as each would follow its option on a command line.
Result<std::vector<std::string>> ToArguments(const ConfigValue& value, ConfigShape shape);

// The keys at the top of the file.
Result<std::vector<ConfigValue>> ReadConfigFile(const std::string& path);

// Refuses anything but an array of tables, and any key but `keys`.
Result<std::vector<ConfigTable>> ReadConfigTables(const ConfigValue& array,
                                                  std::span<const std::string> keys);

}  // namespace sonde
