#include "agent/recorder/sampler_registry.h"

namespace sonde {
namespace {

std::vector<SamplerType>& Types() {
  static auto* types = new std::vector<SamplerType>;  // Never destroyed: threads may outlive main.
  return *types;
}

}  // namespace

void RegisterSampler(SamplerType type) {
  for (const SamplerType& known : Types()) {
    if (known.name == type.name) return;
  }
  Types().push_back(std::move(type));
}

const std::vector<SamplerType>& RegisteredSamplers() { return Types(); }

std::vector<std::string> UsableSamplers() {
  std::vector<std::string> names;
  for (const SamplerType& type : Types()) {
    if (type.check().ok()) names.push_back(type.name);
  }
  return names;
}

}  // namespace sonde
