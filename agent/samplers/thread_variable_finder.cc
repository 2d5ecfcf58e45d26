#include "agent/samplers/thread_variable_finder.h"

#include "agent/process/process_files.h"

namespace sonde {

std::optional<ThreadVariableFinder::Provider> ThreadVariableFinder::ProviderAt(
    const Process& process, const Mapping& mapping) {
  const MappedRegion& region = mapping.region;
  const uint64_t size = region.end - region.start;
  FileKey key{region.inode, region.inode_generation, region.offset.value, size, region.path};
  auto known = files_.find(key);
  if (known == files_.end()) {
    std::shared_ptr<const ElfFile> file = mapping.binary ? mapping.binary->file() : nullptr;
    if (!file) {
      const UniqueFd fd = OpenMappedFile(region, LiveProcDirectory(process.pid),
                                         process.root ? process.root->get() : -1);
      if (!fd) return std::nullopt;
      if (auto opened = ElfFile::Open(fd.get()); opened.ok()) file = *std::move(opened);
    }
    known = files_.try_emplace(std::move(key)).first;
    const auto variable = file ? FindThreadVariable(*file) : std::nullopt;
    const auto address = variable ? file->AddressOfMapping(region.offset, size) : std::nullopt;
    if (address) known->second.emplace(*variable, *address);
  }
  if (!known->second) return std::nullopt;
  const auto& [variable, address] = *known->second;
  return Provider{variable, region.start.value - address.value, mapping.since, region.path};
}

bool ThreadVariableFinder::Update(Process& process, ThreadVariableSearch& search) {
  processes_.Resolve(process, {0}, UINT64_MAX, false);  // Lists the mappings that no event showed.
  std::pair<size_t, EventTime> files;
  for (const auto& [start, mapping] : process.space.current()) {
    if (mapping.region.inode != 0) files = {files.first + 1, std::max(files.second, mapping.since)};
  }
  if (std::exchange(search.files_seen, files) == files) return false;

  // Of two that are equally good the newer, as the other may have been unloaded.
  const auto rank = [](const Provider& one) { return std::pair(one.variable.model, ~one.since); };
  search.provider.reset();
  for (const auto& [start, mapping] : process.space.current()) {
    if (mapping.region.inode == 0) continue;
    // glibc's file of the second name is a linker script, which nobody maps.
    search.is_musl |= mapping.region.path.find("/ld-musl-") != std::string::npos ||
                      mapping.region.path.ends_with("/libc.so");
    std::optional<Provider> provider = ProviderAt(process, mapping);
    if (provider && (!search.provider || rank(*provider) < rank(*search.provider))) {
      search.provider = std::move(provider);
    }
  }
  return true;
}

}  // namespace sonde
