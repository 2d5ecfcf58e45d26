#include "base/console_log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>
#include <string>

#include "base/text.h"

namespace sonde {
namespace {

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  switch (level) {
    case LogLevel::kDebug:
      return spdlog::level::debug;
    case LogLevel::kInfo:
      return spdlog::level::info;
    case LogLevel::kWarning:
      return spdlog::level::warn;
    case LogLevel::kError:
      break;
  }
  return spdlog::level::err;
}

void Install(std::string_view name, const std::string& pattern, LogLevel lowest) {
  // base/log.h calls the sink under a lock of its own.
  const auto logger = std::make_shared<spdlog::logger>(
      std::string(name), std::make_shared<spdlog::sinks::stderr_sink_st>());
  logger->set_pattern(pattern, spdlog::pattern_time_type::utc);
  logger->set_level(spdlog::level::debug);
  SetLogSink(
      [logger](LogLevel level, std::string_view line) {
        logger->log(ToSpdlog(level), spdlog::string_view_t(line.data(), line.size()));
      },
      lowest);
}

}  // namespace

Result<LogLevel> ParseLogLevel(std::string_view name) {
  if (name == "debug") return LogLevel::kDebug;
  if (name == "info") return LogLevel::kInfo;
  if (name == "warning") return LogLevel::kWarning;
  if (name == "error") return LogLevel::kError;
  return Fail(ErrorKind::kInvalid, "unknown log level {}; use debug, info, warning or error",
              Quote(name));
}

void InstallConsoleLog(LogLevel lowest) { Install("", "%Y-%m-%dT%H:%M:%S.%eZ %l: %v", lowest); }

void InstallCommandLog(std::string_view program, LogLevel lowest) {
  Install(program, "%n: %l: %v", lowest);
}

}  // namespace sonde
