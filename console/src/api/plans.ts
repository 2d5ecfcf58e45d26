// Schedules and triggers, as docs/plans.md describes them.
import { get, post, remove } from "./client";
import type { Recording, RequestBody, Verdict } from "./sessions";

export type PlanKind = "schedule" | "trigger";

export interface Plan extends Recording {
  id: string;
  name: string;
  state: "active" | "paused" | "deleted";
  created: string;
  agents: string;
  coverage: Record<"matched" | "holding" | "waiting" | "unable" | "lingering", number>;
  fired: number;
  missed: number;
  notes: string[];
  every?: string;
  jitter?: string;
  cpu_above?: string;
  memory_above?: string;
  sdk?: string;
  for?: string;
  cooldown?: string;
  look_back?: string;
}

export interface PlanDetail extends Plan {
  problems: { agent: string; agent_id: string; reason: string }[];
  sessions: (Verdict & { agent: string; cause: string })[];
}

const planPath = (kind: PlanKind, id: string) => `/${kind}s/${encodeURIComponent(id)}`;

/** A controller holds fewer plans than fit on the largest page. */
export async function listPlans(kind: PlanKind, signal: AbortSignal): Promise<Plan[]> {
  const page = await get<Partial<Record<string, Plan[]>>>(`/${kind}s`, { limit: "1000" }, signal);
  return page[`${kind}s`] ?? [];
}

export const getPlan = (kind: PlanKind, id: string, signal: AbortSignal) =>
  get<PlanDetail>(planPath(kind, id), {}, signal);

export const createPlan = (kind: PlanKind, request: RequestBody, key: string) =>
  post<Plan>(`/${kind}s`, request, { "Idempotency-Key": key });

export const changePlan = (kind: PlanKind, id: string, change: "pause" | "resume") =>
  post<Plan>(`${planPath(kind, id)}/${change}`);

export const deletePlan = (kind: PlanKind, id: string) => remove<Plan>(planPath(kind, id));
