#include "profile/formats/pprof_kinds.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace sonde::pprof {

bool IsKernelMapping(std::string_view path) {
  if (path.starts_with("[kernel.") || path.starts_with("[guest.kernel")) return true;
  if (path.size() > 2 && path.starts_with('[') && path.ends_with(']')) {
    // A module is [nf_tables], but a process has such regions too.
    constexpr std::array<std::string_view, 15> kOfProcess = {
        "anon", "anonymous", "heap",   "jit",     "sigpage", "stack",    "unknown", "uprobes",
        "vdso", "vdso32",    "vdso64", "vdsox32", "vectors", "vsyscall", "vvar"};
    const std::string_view name = path.substr(1, path.size() - 2);
    return name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == name.npos &&
           std::ranges::count(kOfProcess, name) == 0;
  }
  const std::string_view file = path.substr(path.rfind('/') + 1);
  constexpr std::array kModuleEndings = {".ko", ".ko.gz", ".ko.xz", ".ko.zst"};
  return file == "vmlinux" || file.starts_with("vmlinux-") || file.starts_with("vmlinuz") ||
         std::ranges::any_of(kModuleEndings, [&](const char* end) { return file.ends_with(end); });
}

bool IsStandIn(std::string_view name, std::string_view path) {
  if (name.starts_with('[') && name.ends_with(']')) {
    const std::string_view inner = name.substr(1, name.size() - 2);
    const bool is_file =
        path.ends_with(inner) && (path == inner || path[path.size() - inner.size() - 1] == '/');
    return is_file || name == path || name == kKernelMapping || inner == "unknown" ||
           inner == "anonymous code";
  }
  const size_t hex = name.rfind("0x");
  return hex != name.npos && (hex == 0 || name[hex - 1] == '+') &&
         ParseInteger<uint64_t>(name.substr(hex + 2), 16);
}

}  // namespace sonde::pprof
