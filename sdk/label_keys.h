// The keys of the process's thread labels. A thread's record holds only their indices, so they are
// published in OpenTelemetry's process context, also in the child of a fork. Keys are never
// removed. Any thread may call these.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/result.h"

namespace sonde {

// The index of a key that was added, or -1. Takes no lock.
int FindLabelKey(std::string_view key) noexcept;

// Publishes the context, if that is still to do. Fails if another library has done so.
Status PublishLabelKeys();

// The index of `key`, which is published by the time that this returns.
Result<int> AddLabelKey(std::string_view key);

// Both are async-signal-safe.
bool LabelKeysArePublished() noexcept;
std::span<const std::string> LabelKeys() noexcept;

}  // namespace sonde
