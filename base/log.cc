#include "base/log.h"

#include <pthread.h>

#include <memory>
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

// A child of fork lacks the thread that may have been logging. Waiting for that thread instead
// could deadlock, as the sink may take the program's locks.
[[maybe_unused]] const int fork_handler = [] {
  TheDestination();
  return pthread_atfork(nullptr, nullptr, [] { std::construct_at(&TheDestination().mutex); });
}();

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
