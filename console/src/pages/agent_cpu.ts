// An agent tells each process's CPU time since its start. Present use is the growth between two lists.
import type { Process, ProcessList } from "../api/agents";

export interface Reading extends ProcessList {
  /** When the list came, on a monotonic clock. */
  atMs: number;
}

export interface BusyProcess extends Process {
  /** In cores. Unknown for a process that the earlier list lacks. */
  cores: number | undefined;
}

export function busiestFirst(before: Reading, after: Reading): BusyProcess[] {
  const elapsed = (after.atMs - before.atMs) * 1e6;
  const earlier = new Map(
    before.processes.map((process) => [process.pid, process.cpu_nanoseconds]),
  );
  return after.processes
    .map((process) => {
      // Negative also where the pid has gone to another process.
      const used = process.cpu_nanoseconds - (earlier.get(process.pid) ?? Infinity);
      return { ...process, cores: used >= 0 && elapsed > 0 ? used / elapsed : undefined };
    })
    .sort((a, b) => (b.cores ?? 0) - (a.cores ?? 0) || b.cpu_nanoseconds - a.cpu_nanoseconds);
}

/** The rows of `held` in their places, with the figures of `fresh` where it has them. */
export function inOrderOf(held: BusyProcess[], fresh: BusyProcess[]): BusyProcess[] {
  const byPid = new Map(fresh.map((process) => [process.pid, process]));
  return held.map((process) => byPid.get(process.pid) ?? { ...process, cores: undefined });
}
