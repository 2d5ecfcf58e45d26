// Agents and their processes, as docs/sessions.md describes them.
import { get } from "./client";

export interface Agent {
  id: string;
  name: string;
  labels: Record<string, string>;
  online: boolean;
  last_seen: string;
  enrolled: string;
  revoked: string | null;
  release: string;
  hostname: string;
  kernel: string;
  architecture: string;
  embedded: boolean;
  samplers: string[];
  notices: string[];
  clock_skew_nanoseconds: number | null;
  spool: { pending_windows: number; pending_bytes: number; bytes: number; quota: number } | null;
  budget: { daily_bytes: number; sent_today: number; spent: boolean } | null;
  plans: { plan: string; problem: string }[];
}

export interface Process {
  pid: number;
  comm: string;
  executable: string;
  cpu_nanoseconds: number;
}

export interface ProcessList {
  processes: Process[];
  omitted: number;
}

export const agentPath = (id: string) => `/agents/${encodeURIComponent(id)}`;

export const getAgent = (id: string, signal: AbortSignal) => get<Agent>(agentPath(id), {}, signal);

export const getProcesses = (id: string, signal: AbortSignal) =>
  get<ProcessList>(`${agentPath(id)}/processes`, {}, signal);

/** Every agent that matches, oldest first. `onPart` gets those so far while more are to come. */
export async function listAgents(
  selector: string,
  signal: AbortSignal,
  onPart: (agents: Agent[]) => void,
): Promise<Agent[]> {
  let agents: Agent[] = [];
  let cursor: string | null = null;
  do {
    // The first answer is small, so that there is something to show at once.
    const page: { agents: Agent[]; next: string | null } = await get(
      "/agents",
      { agents: selector, cursor, limit: cursor === null ? 100 : 1000 },
      signal,
    );
    agents = agents.concat(page.agents);
    cursor = page.next;
    if (cursor !== null) onPart(agents);
  } while (cursor !== null);
  return agents;
}

/** The selector's condition that `key` is exactly `value`. */
export function condition(key: string, value: string): string {
  const quoted = (text: string) =>
    /^[\w./:-]+$/.test(text) ? text : `"${text.replace(/["\\]/g, "\\$&")}"`;
  return `${quoted(key)}=${quoted(value)}`;
}
