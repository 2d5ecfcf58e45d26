#include "agent/samplers/privileges.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/file.h"
#include "base/text.h"

namespace sonde {

bool HasCapability(int capability) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> data{};
  return syscall(SYS_capget, &header, data.data()) == 0 &&
         (data[capability / 32].effective >> (capability % 32) & 1) != 0;
}

bool HasSeccompFilter() {
  const Result<std::string> status = ReadFile("/proc/self/status");
  return status.ok() && status->find("\nSeccomp:\t2") != std::string::npos;
}

std::optional<int> KernelSetting(const std::string& name) {
  const Result<std::string> text = ReadFile("/proc/sys/kernel/" + name);
  return text.ok() ? ParseInteger<int>(Trim(*text)) : std::nullopt;
}

}  // namespace sonde
