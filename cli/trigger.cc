// sonde trigger: has agents record when something happens, with or without their controller.
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/plan_commands.h"
#include "schema/plan_rules.h"

namespace sonde {
namespace {

struct TriggerFlags {
  std::optional<std::string> cpu_above;
  std::optional<std::string> memory_above;
  std::optional<std::string> sdk;
  std::optional<std::string> sustained;
  std::optional<std::string> cooldown;
  std::optional<std::string> look_back;
  std::optional<std::string> look_back_hz;
};

Result<std::string> ConditionOf(const TriggerFlags& flags) {
  if (flags.cpu_above.has_value() + flags.memory_above.has_value() + flags.sdk.has_value() != 1) {
    return Fail(ErrorKind::kInvalid, "give just one of --cpu-above, --memory-above and --sdk");
  }
  if (flags.sdk) return ",\"sdk\":" + JsonText(*flags.sdk);
  const std::string condition = flags.cpu_above ? "cpu" : "memory";
  const std::string text = flags.cpu_above.value_or(flags.memory_above.value_or(""));
  SONDE_TRY(ParseThreshold(condition, text).Within("--" + condition + "-above"));
  return fmt::format(R"(,"{}_above":{})", condition, JsonText(text));
}

Result<std::string> FieldsOf(const TriggerFlags& flags) {
  SONDE_ASSIGN(std::string fields, ConditionOf(flags));
  for (const auto& field : {DurationField("--for", "for", flags.sustained),
                            DurationField("--cooldown", "cooldown", flags.cooldown),
                            DurationField("--look-back", "look_back", flags.look_back)}) {
    if (!field) return field.error();
    fields += *field;
  }
  if (!flags.look_back_hz) return fields;
  SONDE_ASSIGN(const int64_t hz,
               ParseIntegerOption("--look-back-hz", *flags.look_back_hz, 1, kMaxLookBackHz));
  return fields + fmt::format(R"(,"look_back_hz":{})", hz);
}

PlanFields Declare(Command& create) {
  auto& flags = create.Keep<TriggerFlags>();
  create.SetGroup("When");
  create.AddOption("--cpu-above", "PERCENT", &flags.cpu_above,
                   "A target process uses more than this of one CPU, such as 80%");
  create.AddOption("--memory-above", "SIZE", &flags.memory_above,
                   "A target process has more than this resident, such as 2GiB");
  create.AddOption("--sdk", "NAME", &flags.sdk, "The program fires this name through the SDK");
  create.AddOption("--for", "DURATION", &flags.sustained,
                   fmt::format("How long it has to stay above (default: {})",
                               FormatDuration(kDefaultSustained)));
  create.AddOption("--cooldown", "DURATION", &flags.cooldown,
                   fmt::format("From one firing to the earliest next (default: {})",
                               FormatDuration(kDefaultCooldown)));
  create.AddOption("--look-back", "DURATION", &flags.look_back,
                   fmt::format("Keep sampling, to include this much before a firing; at most {}",
                               FormatDuration(kMaxLookBack)));
  create.AddOption("--look-back-hz", "N", &flags.look_back_hz,
                   fmt::format("The rate of that sampling (default: {})", kDefaultLookBackHz));
  create.SetGroup("");
  create.SetFooter(
      "Example:\n  sonde trigger create hot --agents '*' --name nginx --cpu-above 80% --for 5s "
      "--look-back 30s");
  return [&flags] { return FieldsOf(flags); };
}

}  // namespace

void AddTriggerCommand(Command& sonde) {
  AddPlanCommands(sonde.AddCommand("trigger", "Have agents record when a process misbehaves"),
                  "trigger", Declare);
}

}  // namespace sonde
