// Logging for library code, which must never print by itself: lines go to the sink that the program
// sets, or nowhere. Any thread may log. Never pass a secret.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <string_view>
#include <utility>

namespace sonde {

enum class LogLevel { kDebug, kInfo, kWarning, kError };

// Gets one line at a time, with control characters escaped.
using LogSink = std::function<void(LogLevel, std::string_view)>;

void SetLogSink(LogSink sink, LogLevel lowest = LogLevel::kInfo);
void LogFormatted(LogLevel level, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void Log(LogLevel level, fmt::format_string<Args...> format, Args&&... args) {
  LogFormatted(level, format, fmt::make_format_args(args...));
}

}  // namespace sonde
