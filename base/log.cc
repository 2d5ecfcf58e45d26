#include "base/log.h"

#include <mutex>

#include "base/text.h"

namespace sonde {
namespace {

struct Destination {
  std::mutex mutex;
  LogSink sink;
  LogLevel lowest = LogLevel::kInfo;
};

Destination& TheDestination() {
  static auto* destination = new Destination;  // Never destroyed: threads may log during exit.
  return *destination;
}

}  // namespace

void SetLogSink(LogSink sink, LogLevel lowest) {
  Destination& destination = TheDestination();
  const std::lock_guard lock(destination.mutex);
  destination.sink = std::move(sink);
  destination.lowest = lowest;
}

void LogFormatted(LogLevel level, fmt::string_view format, fmt::format_args args) {
  Destination& destination = TheDestination();
  const std::lock_guard lock(destination.mutex);
  if (!destination.sink || level < destination.lowest) return;
  destination.sink(level, Printable(fmt::vformat(format, args)));
}

}  // namespace sonde
