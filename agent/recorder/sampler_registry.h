// The samplers that recordings can use. Register them before any thread starts a recording.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "agent/recorder/kind.h"
#include "agent/recorder/options.h"
#include "base/result.h"

namespace sonde {

class Sampler;

struct SamplerType {
  std::string name;
  // Whether the host and our privileges look sufficient, without loading anything. An error names
  // the remedy.
  std::function<Status()> check;
  std::function<Result<std::unique_ptr<Sampler>>(const RecordingOptions&)> start;
  std::vector<RecordingKind> kinds = {CpuKind()};
  // There is no other way to record its kinds, so a choice of sampler does not apply to them.
  bool is_only_way = false;
};

// `auto` tries samplers in the order in which they were registered.
void RegisterSampler(SamplerType type);
const std::vector<SamplerType>& RegisteredSamplers();

// The names of those whose check passes.
std::vector<std::string> UsableSamplers();

}  // namespace sonde
