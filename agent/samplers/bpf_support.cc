#include "agent/samplers/bpf_support.h"

#include <linux/capability.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>

#include "agent/samplers/perf_event.h"
#include "agent/samplers/privileges.h"
#include "base/text.h"

namespace sonde {
namespace {

using KernelVersion = std::array<int, 3>;

KernelVersion ParseVersion(std::string_view text) {
  const auto parts = Split(text.substr(0, text.find_first_not_of("0123456789.")), '.');
  KernelVersion version{};
  for (size_t i = 0; i < version.size() && i < parts.size(); ++i) {
    version[i] = ParseInteger<int>(parts[i]).value_or(0);
  }
  return version;
}

}  // namespace

Status CheckBpfPrivileges() {
  std::string missing;
  const auto need = [&missing](bool held, std::string_view name) {
    if (!held) missing += fmt::format("{}{}", missing.empty() ? "" : ", ", name);
  };
  const bool is_administrator = HasCapability(CAP_SYS_ADMIN);
  need(is_administrator || HasCapability(CAP_BPF), "CAP_BPF");
  need(is_administrator || HasCapability(CAP_PERFMON), "CAP_PERFMON");
  need(HasCapability(CAP_SYS_PTRACE), "CAP_SYS_PTRACE");
  if (missing.empty()) return {};
  return Fail(ErrorKind::kDenied, "missing {}; {}", missing,
              geteuid() == 0 ? "grant that to the container or service" : "run as root");
}

Status CheckKernelHasBtf() {
  if (access("/sys/kernel/btf/vmlinux", R_OK) == 0) return {};
  return Fail(
      "there is no /sys/kernel/btf/vmlinux; mount /sys, or use a kernel built with "
      "CONFIG_DEBUG_INFO_BTF");
}

Status CheckKernelIsSafe(std::string_view release, std::string_view version) {
  // Debian's release names an ABI, such as 6.1.0-18, and the stable version follows "Debian ".
  constexpr std::string_view kDebian = "Debian ";
  const size_t debian = version.find(kDebian);
  KernelVersion kernel = ParseVersion(release);
  if (debian != std::string_view::npos) {
    kernel = std::max(kernel, ParseVersion(version.substr(debian + kDebian.size())));
  }
  const bool affected = (kernel >= KernelVersion{5, 19, 0} && kernel < KernelVersion{6, 1, 36}) ||
                        (kernel >= KernelVersion{6, 2, 0} && kernel < KernelVersion{6, 3, 10});
  if (!affected) return {};
  return Fail(
      "Linux {}.{}.{} can lock up when BPF reads user memory; upgrade to 6.1.36, 6.3.10 or 6.4, or "
      "pass --sampler bpf if your kernel has the fix",
      kernel[0], kernel[1], kernel[2]);
}

Status CheckKernelIsSafe() {
  utsname name{};
  if (uname(&name) != 0) return FailWithErrno("uname");
  return CheckKernelIsSafe(name.release, name.version);
}

Status CheckBpfSupport() {
  SONDE_TRY(CheckBpfPrivileges());
  SONDE_TRY(CheckKernelHasBtf());
  SONDE_TRY(OpenPerfEvent(QuietEvent(), 0, -1));  // Its timers are perf events.
  return CheckKernelIsSafe();
}

}  // namespace sonde
