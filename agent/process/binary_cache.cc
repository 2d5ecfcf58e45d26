#include "agent/process/binary_cache.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "agent/process/process_files.h"

namespace sonde {
namespace {

constexpr int kIdleSweepsKept = 5;

// JITs keep code in these to map it twice, once writable and once executable.
bool IsSharedMemory(std::string_view path) {
  return path.starts_with("/memfd:") || path.starts_with("/SYSV") || path == "/dev/zero";
}

}  // namespace

std::shared_ptr<const Binary> BinaryCache::Open(const MappedRegion& region,
                                                const std::optional<std::string>& proc_directory,
                                                const std::shared_ptr<const UniqueFd>& root) {
  using Kind = Binary::Kind;
  if (region.inode == 0) return region.path == "[vdso]" ? Vdso() : StandIn(Kind::kAnonymous, "");
  const auto stand_in = [&](Kind kind) {
    return IsSharedMemory(region.path) ? StandIn(Kind::kAnonymous, "") : StandIn(kind, region.path);
  };

  const UniqueFd fd = OpenMappedFile(region, proc_directory, root ? root->get() : -1);
  struct stat status {};
  if (!fd || fstat(fd.get(), &status) != 0) return stand_in(Kind::kUnavailable);
  Entry& entry = files_[{status.st_ino, status.st_dev, status.st_size, status.st_mtim.tv_sec,
                         status.st_mtim.tv_nsec}];
  entry.idle_sweeps = 0;
  if (entry.binary) return entry.binary;
  auto file = ElfFile::Open(fd.get());
  entry.binary = file.ok() ? std::make_shared<Binary>(*std::move(file), region.path, root)
                           : stand_in(Kind::kDamaged);
  return entry.binary;
}

bool BinaryCache::LikelyHas(const MappedRegion& region) const {
  if (region.inode == 0) return region.path == "[vdso]" && vdso_;
  const auto next = files_.lower_bound({region.inode, 0, 0, 0, 0});
  return next != files_.end() && std::get<0>(next->first) == region.inode;
}

void BinaryCache::Sweep() {
  for (auto& [identity, entry] : files_) {
    const bool held = entry.binary->kind() == Binary::Kind::kElf && entry.binary.use_count() > 1;
    entry.idle_sweeps = held ? 0 : entry.idle_sweeps + 1;
  }
  std::erase_if(files_, [](const auto& file) { return file.second.idle_sweeps > kIdleSweepsKept; });
  std::erase_if(stand_ins_, [](const auto& stand_in) { return stand_in.second.use_count() == 1; });
}

std::shared_ptr<const Binary> BinaryCache::StandIn(Binary::Kind kind, const std::string& path) {
  auto& binary = stand_ins_[{kind, path}];
  if (!binary) binary = std::make_shared<Binary>(kind, path);
  return binary;
}

// All 64-bit processes map the same image, so ours serves.
std::shared_ptr<const Binary> BinaryCache::Vdso() {
  if (vdso_) return vdso_;
  if (const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR))) {
    const size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    if (auto file = ElfFile::FromBytes({reinterpret_cast<const char*>(header), size})) {
      return vdso_ = std::make_shared<Binary>(*std::move(file), "[vdso]", nullptr);
    }
  }
  return StandIn(Binary::Kind::kUnavailable, "[vdso]");
}

}  // namespace sonde
