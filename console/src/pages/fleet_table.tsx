import { useMemo } from "preact/hooks";
import { agentPath, condition, type Agent } from "../api/agents";
import { href, setParams, useRoute } from "../route";
import { Badge } from "../ui/badge";
import { Pager, usePage } from "../ui/pager";
import { Backlog, LastContact, noticesOf, Samplers, Skew, State } from "./agent_health";

type Order = (a: Agent, b: Agent) => number;

const names = new Intl.Collator("en", { numeric: true });
const largestFirst =
  (measure: (agent: Agent) => number): Order =>
  (a, b) =>
    measure(b) - measure(a);

// Each column has one order: the one that puts first what needs a look.
const ORDERS = new Map<string, Order>([
  ["name", (a, b) => names.compare(a.name, b.name)],
  [
    "contact",
    largestFirst((agent) => (agent.online ? 0 : Date.now() - Date.parse(agent.last_seen))),
  ],
  ["backlog", largestFirst((agent) => agent.spool?.pending_bytes ?? -1)],
  ["skew", largestFirst((agent) => Math.abs(agent.clock_skew_nanoseconds ?? 0))],
]);

function sharedNames(agents: Agent[]): Set<string> {
  const [seen, shared] = [new Set<string>(), new Set<string>()];
  for (const { name } of agents) (seen.has(name) ? shared : seen).add(name);
  return shared;
}

function Row({ agent, selector, showId }: { agent: Agent; selector: string; showId: boolean }) {
  const notices = noticesOf(agent);
  const narrowed = (term: string) =>
    selector === "" || selector === "*"
      ? term
      : selector.split(",").includes(term)
        ? selector
        : `${selector},${term}`;
  return (
    <tr>
      <td class="fleet-name">
        <a href={href(agentPath(agent.id))}>{agent.name}</a>{" "}
        {showId && <span class="mono muted">{agent.id} </span>}
        {agent.embedded && <Badge tone="accent">SDK</Badge>}
      </td>
      <td class="fleet-state">
        <State agent={agent} />{" "}
        {notices.length > 0 && (
          <Badge tone="warn" title={notices.join("\n")}>
            {notices.length === 1 ? "1 notice" : `${notices.length} notices`}
          </Badge>
        )}
      </td>
      <td class="fleet-labels">
        <span class="labels">
          {Object.entries(agent.labels).map(([key, value]) => (
            <a
              key={key}
              class="label"
              tabIndex={-1}
              title="Filter by this label"
              href={href("/fleet", { agents: narrowed(condition(key, value)) })}
            >
              <span class="muted">{key}=</span>
              {value}
            </a>
          ))}
        </span>
      </td>
      <td data-name="Last contact">
        <LastContact agent={agent} />
      </td>
      <td data-name="Samplers">
        <Samplers agent={agent} />
      </td>
      <td data-name="Backlog">
        <Backlog agent={agent} />
      </td>
      <td data-name="Clock skew">
        <Skew agent={agent} />
      </td>
    </tr>
  );
}

export function FleetTable({ agents }: { agents: Agent[] }) {
  const { params } = useRoute();
  const sort = params.get("sort") ?? "";
  const sorted = useMemo(() => {
    const order = ORDERS.get(sort);
    return order ? [...agents].sort(order) : agents;
  }, [agents, sort]);
  const shared = useMemo(() => sharedNames(agents), [agents]);
  const page = usePage(sorted);
  const sortable = (key: string, title: string) => (
    <th aria-sort={key !== sort ? undefined : key === "name" ? "ascending" : "descending"}>
      <button
        type="button"
        onClick={() => setParams({ sort: key === sort ? undefined : key, page: undefined })}
      >
        {title}
      </button>
    </th>
  );
  return (
    <>
      <div class="card scroll-x">
        <table class="fleet">
          <thead>
            <tr>
              {sortable("name", "Agent")}
              <th>State</th>
              <th>Labels</th>
              {sortable("contact", "Last contact")}
              <th>Samplers</th>
              {sortable("backlog", "Backlog")}
              {sortable("skew", "Clock skew")}
            </tr>
          </thead>
          <tbody>
            {page.rows.map((agent) => (
              <Row
                key={agent.id}
                agent={agent}
                showId={shared.has(agent.name)}
                selector={params.get("agents") ?? ""}
              />
            ))}
          </tbody>
        </table>
      </div>
      <Pager page={page} />
    </>
  );
}
