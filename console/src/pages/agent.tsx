// One agent: its facts, and its processes or the reason that they cannot be listed.
import type { ComponentChildren } from "preact";
import { condition, getAgent, type Agent } from "../api/agents";
import { formatAgo, formatBytes, formatTime } from "../format";
import { href } from "../route";
import { Badge, Labels } from "../ui/badge";
import { useCan } from "../ui/role";
import { Empty, Failure, Loading } from "../ui/states";
import { useTitle } from "../ui/title";
import { useLoad } from "../ui/use_load";
import "./agent.css";
import {
  Backlog,
  isReachable,
  LastContact,
  noticesOf,
  Samplers,
  Skew,
  State,
} from "./agent_health";
import { Processes } from "./agent_processes";

const POLL_MS = 3000;

function Facts({ agent }: { agent: Agent }) {
  const { spool, budget } = agent;
  const facts: Record<string, ComponentChildren> = {
    Labels: Object.keys(agent.labels).length > 0 && <Labels labels={agent.labels} />,
    "Last contact": <LastContact agent={agent} />,
    Samplers: <Samplers agent={agent} />,
    Backlog: <Backlog agent={agent} />,
    "Clock skew": <Skew agent={agent} />,
    Spool: spool && `${formatBytes(spool.bytes)} of ${formatBytes(spool.quota)}`,
    "Sent today":
      budget && `${formatBytes(budget.sent_today)} of ${formatBytes(budget.daily_bytes)}`,
    Host: agent.hostname,
    Kernel: `${agent.kernel} ${agent.architecture}`.trim(),
    Release: agent.release,
    Joined: formatTime(agent.enrolled),
    Id: <code>{agent.id}</code>,
  };
  return (
    <dl class="card agent-facts">
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt class="muted">{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

function Unreachable({ agent, selector }: { agent: Agent; selector: string }) {
  const canProfile = useCan("operator");
  if (agent.revoked) {
    return (
      <Empty title="This agent is revoked">
        It has been turned away since {formatTime(agent.revoked)}. Its results stay. To profile its
        host again, start an agent there with an empty data folder and a valid join token.
      </Empty>
    );
  }
  return (
    <Empty title="This agent is offline">
      <p>
        Its last contact was {formatAgo(agent.last_seen)}. Check that <code>sonde-agent</code> runs
        on its host and can reach the controller. Its processes will appear here when it is back.
      </p>
      {canProfile && (
        <a class="button" href={href("/new", { agents: selector, expires: "1d" })}>
          Profile it when it returns…
        </a>
      )}
    </Empty>
  );
}

export function AgentPage({ id }: { id: string }) {
  const {
    data: agent,
    error,
    reload,
  } = useLoad((signal) => getAgent(id, signal), [id], { pollMs: POLL_MS });
  const canProfile = useCan("operator");
  useTitle(agent?.name ?? "Agent");
  if (!agent)
    return <div class="page">{error ? <Failure error={error} retry={reload} /> : <Loading />}</div>;

  // Names need not be unique.
  const selector = condition("agent_id", agent.id);
  return (
    <div class="page">
      <div class="toolbar">
        <div class="agent-title">
          <h1>{agent.name}</h1>
          <State agent={agent} />
          {agent.embedded && <Badge tone="accent">SDK</Badge>}
        </div>
        <a class="button" href={href("/sessions", { agent: agent.id })}>
          Its sessions
        </a>
        {canProfile && isReachable(agent) && (
          <a class="button" href={href("/new", { agents: selector })}>
            Record all processes…
          </a>
        )}
      </div>
      {error && <Failure error={error} retry={reload} />}
      {noticesOf(agent).map((notice) => (
        <p key={notice} class="agent-notice">
          {notice}
        </p>
      ))}
      <div class="agent-body">
        <section>
          {isReachable(agent) ? (
            <Processes id={agent.id} selector={selector} />
          ) : (
            <Unreachable agent={agent} selector={selector} />
          )}
        </section>
        <Facts agent={agent} />
      </div>
    </div>
  );
}
