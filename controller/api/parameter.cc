#include "controller/api/parameter.h"

#include "base/text.h"

namespace sonde {

std::vector<Parameter> With(std::vector<Parameter> list, const std::vector<Parameter>& more) {
  list.insert(list.end(), more.begin(), more.end());
  return list;
}

Status CheckName(std::string_view what, std::string_view name,
                 const std::vector<Parameter>& known) {
  std::string names;
  for (const Parameter& parameter : known) {
    if (parameter.name == name) return {};
    names.append(names.empty() ? "; the choices are " : ", ").append(parameter.name);
  }
  return Fail(ErrorKind::kInvalid, "unknown {} {}{}", what, Quote(name), names);
}

}  // namespace sonde
