// The words for a schedule or a trigger.
import type { Plan } from "../api/plans";
import { countOf, secondsOf } from "./session_text";

export const PLAN_TONES = { active: "ok", paused: "warn", deleted: "muted" } as const;

export function whenText(plan: Plan): string {
  if (plan.every !== undefined) return `every ${plan.every}`;
  if (plan.sdk !== undefined) return "when the program fires it";
  const use = plan.cpu_above === undefined ? "memory" : "CPU";
  return `${use} above ${plan.cpu_above ?? plan.memory_above ?? ""} for ${plan.for ?? "0s"}`;
}

export function timingText({ jitter, cooldown, look_back: lookBack }: Plan): string {
  return Object.entries({ jitter, cooldown, "look-back": lookBack })
    .flatMap(([name, time]) => (time && secondsOf(time) > 0 ? [`${name} ${time}`] : []))
    .join(", ");
}

export function coverageText({ coverage, state }: Plan): string {
  const { matched, holding, waiting, unable, lingering } = coverage;
  return [
    state === "active" ? `on ${holding} of ${countOf(matched, "agent")}` : "withdrawn",
    waiting > 0 && `${waiting} waiting`,
    unable > 0 && `${unable} unable`,
    lingering > 0 && `still on ${countOf(lingering, "agent")} that should drop it`,
  ]
    .filter(Boolean)
    .join(", ");
}
