#include "agent/samplers/bpf_thread_labels.h"

#include "agent/process/process_files.h"

namespace sonde {

void BpfThreadLabels::Discover(Process& process, sonde_process_key key) {
  State& state = states_[process.pid];
  if (state.process_id != process.id) {
    if (process.superseded && state.process_id > process.id) return;
    state = {.process_id = process.id};
  }
  if (std::exchange(state.discovered_in_batch, batch_) == batch_) return;
  if (finder_.Update(process, state.search)) state.is_placed = false;
  if (state.is_placed || process.superseded) return;

  const auto& provider = state.search.provider;
  std::optional<sonde_tls_place> place;
  if (const auto directory = provider ? LiveProcDirectory(process.pid) : std::nullopt) {
    place = PlaceThreadVariable(provider->variable, provider->bias, ProcessMemory(*directory),
                                state.search.is_musl);
  }
  state.is_placed = place.has_value();
  if (!place && state.for_bpf.place.kind == SONDE_TLS_NONE) return;
  state.for_bpf.place = place.value_or(sonde_tls_place{});
  if (tables_.Find(process) == nullptr) tables_.Publish(process, key);
  tables_.SetThreadLabels(process, state.for_bpf);
}

void BpfThreadLabels::RefreshKeys(const Process& process, State& state) const {
  if (std::exchange(state.refreshed_in_batch, batch_) == batch_) return;
  const auto directory = process.superseded ? std::nullopt : LiveProcDirectory(process.pid);
  state.keys_status =
      directory ? state.keys.Refresh(*directory) : Error{ErrorKind::kUnavailable, "it has ended"};
}

BpfThreadLabels::Outcome BpfThreadLabels::Decode(Process& process, const BpfSample& sample,
                                                 std::vector<RawLabel>& labels) {
  const sonde_sample& fixed = sample.fixed;
  if (fixed.thread_labels == SONDE_THREAD_IN_KERNEL) return {};
  Discover(process, fixed.key);
  State& state = states_[process.pid];
  const auto& provider = state.search.provider;
  if (fixed.thread_labels == SONDE_THREAD_UNREADABLE) return {.unreadable = true};
  if (state.process_id != process.id || !provider) {
    return {.unreadable = !sample.thread_context.empty()};
  }
  const auto problem = [&provider](std::string_view why) {
    return fmt::format("the thread labels published through {} are unavailable: {}", provider->path,
                       why);
  };

  if (fixed.thread_labels == SONDE_THREAD_NOT_LOOKED_AT) {
    if (fixed.header.time < provider->since) return {};
    // A process that has not published its keys even now had no labels then.
    RefreshKeys(process, state);
    if (!state.keys_status.ok() && state.keys_status.error().kind == ErrorKind::kNotFound)
      return {};
    const bool is_lasting = provider->variable.model == ThreadVariable::Model::kUnreferenced;
    return {.unreadable = true,
            .problem = is_lasting ? problem("it defines their variable and never uses it") : ""};
  }

  if (sample.thread_context.empty()) return {};
  const std::vector<RawLabel> others = labels;
  auto decoded = decoder_.Decode(sample.thread_context, state.keys.names(), labels);
  if (decoded.unknown_keys) {
    RefreshKeys(process, state);
    labels = others;
    decoded = decoder_.Decode(sample.thread_context, state.keys.names(), labels);
  }
  if (fixed.wants_keys != 0 && std::exchange(state.for_bpf.looked_for_keys, 1) == 0) {
    tables_.SetThreadLabels(process, state.for_bpf);
  }
  const bool is_lasting = decoded.unknown_keys && !state.keys_status.ok() &&
                          state.keys_status.error().kind != ErrorKind::kUnavailable;
  return {decoded.clipped, decoded.unknown_keys,
          is_lasting ? problem(state.keys_status.error().message) : ""};
}

}  // namespace sonde
