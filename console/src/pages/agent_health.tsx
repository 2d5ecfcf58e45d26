// How an agent is doing, in the words that the fleet's rows and its own page share.
import type { Agent } from "../api/agents";
import { formatAgo, formatBytes, formatCount, formatSpan, formatTime } from "../format";
import { Badge } from "../ui/badge";

// Less is the delay of a slow link as likely as a wrong clock.
const NOTABLE_SKEW_NS = 60e9;

export function isReachable(agent: Agent): boolean {
  return agent.online && !agent.revoked;
}

export function noticesOf(agent: Agent): string[] {
  const notices = [...agent.notices];
  for (const { plan, problem } of agent.plans)
    if (problem) notices.push(`plan ${plan}: ${problem}`);
  if (agent.budget?.spent) {
    notices.push(
      `its daily upload budget of ${formatBytes(agent.budget.daily_bytes)} is spent, so windows wait in its spool`,
    );
  }
  return notices;
}

export function State({ agent }: { agent: Agent }) {
  if (agent.revoked) return <Badge tone="danger">revoked</Badge>;
  return agent.online ? <Badge tone="ok">online</Badge> : <Badge tone="muted">offline</Badge>;
}

export function LastContact({ agent }: { agent: Agent }) {
  if (agent.online) return <span class="muted">now</span>;
  return <span title={formatTime(agent.last_seen)}>{formatAgo(agent.last_seen)}</span>;
}

export function Samplers({ agent }: { agent: Agent }) {
  return agent.samplers.length > 0 ? (
    <>{agent.samplers.join(", ")}</>
  ) : (
    <Badge tone="warn">none</Badge>
  );
}

export function Backlog({ agent: { spool, online } }: { agent: Agent }) {
  if (!spool) return <span class="muted">unknown</span>;
  const windows = spool.pending_windows;
  // An offline agent may have recorded more since.
  const when = online ? "" : " at last contact";
  if (windows === 0) return <span class="muted">none{when}</span>;
  const count = `${formatCount(windows)} ${windows === 1 ? "window" : "windows"}`;
  return <>{`${count}, ${formatBytes(spool.pending_bytes)}${when}`}</>;
}

export function Skew({ agent }: { agent: Agent }) {
  const skew = agent.clock_skew_nanoseconds;
  if (skew === null) return <span class="muted">unknown</span>;
  const size = Math.abs(skew);
  if (size < 1e9) return <span class="muted">under 1 s</span>;
  const text = `${formatSpan(size / 1e9)} ${skew > 0 ? "ahead" : "behind"}`;
  return size >= NOTABLE_SKEW_NS ? <Badge tone="warn">{text}</Badge> : <>{text}</>;
}
