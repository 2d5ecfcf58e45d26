// Follows a session and its refinements for as long as they can change.
import { useRef } from "preact/hooks";
import { get } from "../api/client";
import { getSession, type Session, sessionPath } from "../api/sessions";
import { useLoad } from "../ui/use_load";
import type { Revision } from "./use_answer";

const LIVE_POLL_MS = 1000;
/** For agents that may yet return. */
const LATE_POLL_MS = 10_000;
const LIVE_PAUSE_MS = 2000;
const MAX_POLLED_RUNS = 50;

export interface RefinedRun {
  agent: string;
  agent_id: string;
  state: "pending" | "done" | "unsupported" | "gone";
  complete: boolean;
  windows: { total: number; refined: number };
  reason: string;
}

export interface Refinement {
  cut: number;
  call_site: string;
  upload_nodes: number;
  ended: boolean;
  complete: boolean;
  runs: RefinedRun[];
}

export interface Followed {
  session: Session;
  refinements: Refinement[];
  /** Changes when the result does: a window or a refined one came, or the notes on it changed. */
  revision: Revision;
}

export function countWindows(runs: readonly RefinedRun[], which: "total" | "refined"): number {
  return runs.reduce((sum, run) => sum + run.windows[which], 0);
}

/** A session that matched no process has windows too, and no result. */
export function hasResult(session: Session): boolean {
  return !session.failed && (session.counts.windows > 0 || session.import !== null);
}

function isLive(session: Session, refinements: readonly Refinement[]): boolean {
  return !session.ended || refinements.some(({ ended }) => !ended);
}

function pollMs({ session, refinements }: Followed): number | undefined {
  if (isLive(session, refinements)) return LIVE_POLL_MS;
  return session.complete ? undefined : LATE_POLL_MS;
}

export function useSession(id: string) {
  const isSmall = useRef(false);
  const load = async (signal: AbortSignal): Promise<Followed> => {
    const [first, { refinements }] = await Promise.all([
      getSession(id, isSmall.current ? "all" : "notable", signal),
      get<{ refinements: Refinement[] }>(`${sessionPath(id)}/refinements`, {}, signal),
    ]);
    isSmall.current = first.counts.runs <= MAX_POLLED_RUNS;
    const lacksRuns = isSmall.current && first.runs.length < first.counts.runs;
    const session = lacksRuns ? await getSession(id, "all", signal) : first;
    const refined = countWindows(
      refinements.flatMap(({ runs }) => runs),
      "refined",
    );
    const revision = {
      id: [session.counts.windows, refined, session.ended, session.reason].join(),
      pauseMs: isLive(session, refinements) ? LIVE_PAUSE_MS : 0,
    };
    return { session, refinements, revision };
  };
  return useLoad(load, [id], { pollMs });
}
