// sonde schedule: has agents record at intervals, with or without their controller.
#include "cli/commands.h"
#include "cli/plan_commands.h"

namespace sonde {
namespace {

struct ScheduleFlags {
  std::optional<std::string> every;
  std::optional<std::string> jitter;
};

Result<std::string> FieldsOf(const ScheduleFlags& flags) {
  SONDE_ASSIGN(const std::string every, DurationField("--every", "every", flags.every));
  SONDE_ASSIGN(const std::string jitter, DurationField("--jitter", "jitter", flags.jitter));
  return every + jitter;
}

PlanFields Declare(Command& create) {
  auto& flags = create.Keep<ScheduleFlags>();
  create.AddOption("--every", "DURATION", &flags.every, "From one run's start to the next")
      .Required();
  create.AddOption("--jitter", "DURATION", &flags.jitter,
                   "Start each run up to this much late, so that a fleet spreads out");
  create.SetFooter(
      "Example:\n  sonde schedule create hourly --agents region=eu --every 1h --jitter 5m "
      "--duration 30s --name nginx");
  return [&flags] { return FieldsOf(flags); };
}

}  // namespace

void AddScheduleCommand(Command& sonde) {
  AddPlanCommands(sonde.AddCommand("schedule", "Have agents record at intervals, even offline"),
                  "schedule", Declare);
}

}  // namespace sonde
