// All agents, or those that a selector matches.
import { useEffect, useMemo, useState } from "preact/hooks";
import { listAgents, type Agent } from "../api/agents";
import type { ApiError } from "../api/client";
import { formatCount } from "../format";
import { href, setParams, useRoute } from "../route";
import { CopyBlock } from "../ui/copy";
import { useCan } from "../ui/role";
import { Empty, Failure, Loading } from "../ui/states";
import { useLoad } from "../ui/use_load";
import { isReachable, noticesOf } from "./agent_health";
import "./fleet.css";
import { FleetTable } from "./fleet_table";

const TYPING_PAUSE_MS = 300;

const STATES = new Map<string, (agent: Agent) => boolean>([
  ["online", isReachable],
  ["offline", (agent) => !isReachable(agent)],
  ["with notices", (agent) => noticesOf(agent).length > 0],
]);

// The API has no counts and no sorting, so the page holds every agent. It shows the first while
// the rest come, and asks less often the more there are.
function useFleet(selector: string) {
  const [part, setPart] = useState<{ selector: string; agents: Agent[] }>();
  const { data, error, reload } = useLoad(
    async (signal) => ({
      selector,
      agents: await listAgents(selector, signal, (agents) => setPart({ selector, agents })),
    }),
    [selector],
    { pollMs: ({ agents }) => 3000 + agents.length * 5 },
  );
  const whole = data?.selector === selector;
  const shown = whole ? data : part?.selector === selector ? part : error ? undefined : data;
  return { shown, whole, error, reload };
}

function SelectorField({ selector, invalid }: { selector: string; invalid: boolean }) {
  const [text, setText] = useState(selector);
  const apply = () => {
    if (text.trim() !== selector)
      setParams({ agents: text.trim(), page: undefined }, { replace: true });
  };
  useEffect(() => setText((typed) => (typed.trim() === selector ? typed : selector)), [selector]);
  useEffect(() => {
    const timer = setTimeout(apply, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return (
    <input
      type="search"
      class="mono fleet-selector"
      aria-label="Selector"
      aria-invalid={invalid}
      placeholder="Filter, such as region=eu,agent=~web-.*"
      spellcheck={false}
      autocapitalize="off"
      value={text}
      onInput={(event) => setText(event.currentTarget.value)}
      onKeyDown={(event) => event.key === "Enter" && apply()}
    />
  );
}

function SelectorAdvice({ selector, error }: { selector: string; error: ApiError }) {
  const byName = `agent=~.*${selector.replaceAll(".", "\\.")}.*`;
  return (
    <>
      <Failure error={error} />
      <p class="muted">
        A selector is conditions with commas between them: <code>key=value</code>,{" "}
        <code>key!=value</code> or <code>key=~regex</code>.{" "}
        {/^[\w.-]+$/.test(selector) && (
          <a href={href("/fleet", { agents: byName })}>Find “{selector}” in the agents' names</a>
        )}
      </p>
    </>
  );
}

function NoAgents({ filtered }: { filtered: boolean }) {
  if (filtered) {
    return (
      <Empty title="No agent matches">
        <p>
          A selector sees an agent's labels, <code>agent</code> (its name) and <code>agent_id</code>
          . A regex must match the whole value.
        </p>
        <a href={href("/fleet")}>Show all agents</a>
      </Empty>
    );
  }
  const controller = new URL(".", location.href).href.replace(/\/$/, "");
  return (
    <Empty title="No agent has joined yet">
      <p>
        Copy <code>agent.token</code> from the controller's data folder to a host, and start an
        agent there. It will appear here by itself.
      </p>
      <CopyBlock
        label="On the host"
        text={`sudo sonde-agent --controller ${controller} --token-file agent.token --data /var/lib/sonde-agent`}
      />
    </Empty>
  );
}

function StateFilter({ agents, state }: { agents: Agent[]; state: string }) {
  const choice = (value: string, count: number, label: string) => (
    <button
      key={value}
      type="button"
      class="quiet"
      aria-pressed={value === state}
      onClick={() => setParams({ state: value, page: undefined })}
    >
      {`${formatCount(count)} ${label}`}
    </button>
  );
  return (
    <div class="fleet-states" role="group" aria-label="Show only">
      {choice("", agents.length, agents.length === 1 ? "agent" : "agents")}
      {[...STATES].map(([name, holds]) => {
        const count = agents.filter(holds).length;
        return (count > 0 || name === state) && choice(name, count, name);
      })}
    </div>
  );
}

export function FleetPage() {
  const { params } = useRoute();
  const selector = params.get("agents") ?? "";
  const state = params.get("state") ?? "";
  const { shown, whole, error, reload } = useFleet(selector);
  const canProfile = useCan("operator");
  const agents = useMemo(
    () => shown?.agents.filter(STATES.get(state) ?? (() => true)),
    [shown, state],
  );
  const invalid = error?.status === 400;

  return (
    <div class="page">
      <div class="toolbar fleet-head">
        <h1>Fleet</h1>
        {shown && whole && shown.agents.length > 0 && (
          <StateFilter agents={shown.agents} state={state} />
        )}
        {shown && !whole && !error && (
          <span class="muted" role="status">
            {shown.selector === selector
              ? `Loading, ${formatCount(shown.agents.length)} so far…`
              : "Loading…"}
          </span>
        )}
      </div>
      <div class="toolbar">
        <SelectorField selector={selector} invalid={invalid} />
        {canProfile && selector && !state && whole && agents?.length !== 0 && (
          <a class="button" href={href("/new", { agents: selector })}>
            Profile these agents…
          </a>
        )}
      </div>
      {error &&
        (invalid ? (
          <SelectorAdvice selector={selector} error={error} />
        ) : (
          <Failure error={error} retry={reload} />
        ))}
      {agents?.length ? (
        <FleetTable agents={agents} />
      ) : whole ? (
        <NoAgents filtered={selector !== "" || STATES.has(state)} />
      ) : (
        !error && <Loading />
      )}
    </div>
  );
}
