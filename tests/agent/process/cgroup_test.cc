#include "agent/process/cgroup.h"

#include "tests/support/test.h"

namespace sonde {

constexpr std::string_view kId = "3f1c9a7e5b2d4c6f8a0e1d3b5c7f9a2e4d6b8c0f1a3e5d7b9c2f4a6e8d0b1c3f";

TEST_CASE("The container id is found in the paths of Docker, containerd, CRI-O and Podman") {
  for (const char* form :
       {"12:cpu,cpuacct:/docker/{}\n", "0::/system.slice/docker-{}.scope\n",
        "0::/../docker-{}.scope/init.scope",
        "1:name=systemd:/\n4:pids:/kubepods/burstable/pod1-2/{}\n0::/\n",
        "0::/kubepods.slice/kubepods-pod1_2.slice/cri-containerd-{}.scope\n",
        "3:memory:/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:{}\n",
        "0::/kubepods.slice/kubepods-pod1_2.slice/crio-{}.scope\n",
        "5:cpuset:/kubepods/pod1/crio-{}\n", "0::/machine.slice/libpod-{}.scope/container\n"}) {
    INFO(form);
    CHECK(ContainerId(fmt::format(fmt::runtime(form), kId)) == kId);
  }
}

TEST_CASE("Other cgroup paths give no container") {
  for (const char* form : {"", "0::/\n", "0::/user.slice/user-1000.slice/session-3.scope\n",
                           "nonsense", ":::", "0::/machine.slice/crio-conmon-{}.scope\n",
                           "0::/docker/{}0\n", "0::/docker/x{}\n"}) {
    INFO(form);
    CHECK(ContainerId(fmt::format(fmt::runtime(form), kId)).empty());
  }
}

TEST_CASE("Cgroup mounts are listed with version 2 first") {
  const auto mounts = ParseCgroupMounts(
      "25 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
      "31 25 0:27 /docker/a /my\\040groups rw shared:9 master:2 - cgroup cgroup rw,cpu,cpuacct\n"
      "30 25 0:26 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n");
  REQUIRE(mounts.size() == 2);
  CHECK(mounts[0].is_version_2);
  CHECK(mounts[1].root == "/docker/a");
  CHECK(mounts[1].directory == "/my groups");
  CHECK(mounts[1].options == "rw,cpu,cpuacct");
}

TEST_CASE("A cgroup that does not exist is refused by name") {
  CHECK_THAT(MustFail(ResolveCgroup("/no/such.slice")),
             Has("there is no cgroup \"/no/such.slice\""));
  CHECK_FALSE(ResolveCgroup("/proc/self").ok());
  CHECK_FALSE(ResolveCgroup("").ok());
}

}  // namespace sonde
