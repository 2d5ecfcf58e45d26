// An agent's processes, busiest first, each one click from its flame graph.
import { useRef, useState } from "preact/hooks";
import { getProcesses } from "../api/agents";
import { sessionPath, startSession } from "../api/sessions";
import { formatCount, formatPercent, formatWeight } from "../format";
import { href, navigate, setParams, useRoute } from "../route";
import { Pager, usePage } from "../ui/pager";
import { useCan } from "../ui/role";
import { Empty, Failure, Loading } from "../ui/states";
import { useLoad } from "../ui/use_load";
import { busiestFirst, inOrderOf, type BusyProcess, type Reading } from "./agent_cpu";
import { ActionError, useAction } from "./use_action";

const FIRST_INTERVAL_MS = 700;
const POLL_MS = 3000;
const DURATION = "10s";

function useBusiest(id: string) {
  const last = useRef<Reading>();
  return useLoad(
    async (signal) => {
      const read = async () => ({ ...(await getProcesses(id, signal)), atMs: performance.now() });
      if (!last.current) {
        last.current = await read();
        await new Promise((resolve) => setTimeout(resolve, FIRST_INTERVAL_MS));
      }
      const before = last.current;
      last.current = await read();
      return { processes: busiestFirst(before, last.current), omitted: last.current.omitted };
    },
    [id],
    { pollMs: POLL_MS },
  );
}

function matches(process: BusyProcess, filter: string): boolean {
  const text = filter.trim().toLowerCase();
  return (
    String(process.pid) === text ||
    `${process.comm}\n${process.executable}`.toLowerCase().includes(text)
  );
}

function Cpu({ cores }: { cores: number | undefined }) {
  if (cores === undefined)
    return (
      <span class="muted" title="Not in both of the last two lists">
        –
      </span>
    );
  return (
    <span class={cores === 0 ? "agent-cpu muted" : "agent-cpu"}>
      {formatPercent(cores)}
      <span class="agent-bar">
        <span style={{ width: `${Math.min(cores, 1) * 100}%` }} />
      </span>
    </span>
  );
}

function ProcessTable({ processes, selector }: { processes: BusyProcess[]; selector: string }) {
  const canProfile = useCan("operator");
  const starting = useAction();
  // Rows keep their places while a button is aimed at, so that a click cannot land on another process.
  const [held, setHeld] = useState<BusyProcess[]>();
  const hold = () => setHeld((old) => old ?? processes);
  const release = () => setHeld(undefined);
  const page = usePage(held ? inOrderOf(held, processes) : processes);

  const profile = async (pid: number) => {
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const session = await startSession(
      { agents: selector, target: { pid }, duration: DURATION },
      key,
    );
    navigate(sessionPath(session.id));
  };

  return (
    <>
      <ActionError action={starting} failed="The session did not start" />
      <div class="card scroll-x">
        <table class="agent-processes">
          <thead>
            <tr>
              <th class="number">PID</th>
              <th>Process</th>
              <th class="number" title="Over the last seconds. 100% is one core.">
                CPU
              </th>
              <th class="number agent-wide" title="Since the process started">
                CPU time
              </th>
              {canProfile && <th aria-label="Actions" />}
            </tr>
          </thead>
          <tbody>
            {page.rows.map((process) => (
              <tr key={process.pid}>
                <td class="number muted">{process.pid}</td>
                <td class="agent-process" title={process.executable}>
                  <strong>{process.comm}</strong>{" "}
                  <span class="muted mono agent-wide">{process.executable}</span>
                </td>
                <td class="number">
                  <Cpu cores={process.cores} />
                </td>
                <td class="number muted agent-wide">
                  {formatWeight(process.cpu_nanoseconds, "nanoseconds")}
                </td>
                {canProfile && (
                  <td
                    class="number"
                    onPointerEnter={hold}
                    onPointerLeave={release}
                    onFocusIn={hold}
                    onFocusOut={release}
                  >
                    <button
                      type="button"
                      class="agent-profile"
                      title={`Record its CPU for ${DURATION}`}
                      disabled={starting.busy}
                      onClick={() => starting.run(() => profile(process.pid))}
                    >
                      Profile
                    </button>{" "}
                    <a
                      class="button quiet agent-wide"
                      href={href("/new", { agents: selector, pid: process.pid })}
                    >
                      Options…
                    </a>
                  </td>
                )}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <Pager page={page} />
    </>
  );
}

export function Processes({ id, selector }: { id: string; selector: string }) {
  const filter = useRoute().params.get("filter") ?? "";
  const { data, error, reload } = useBusiest(id);
  const processes = data?.processes.filter((process) => matches(process, filter));
  return (
    <>
      <input
        type="search"
        class="agent-filter"
        aria-label="Filter processes"
        placeholder="Filter by name, path or pid"
        spellcheck={false}
        value={filter}
        onInput={(event) =>
          setParams({ filter: event.currentTarget.value, page: undefined }, { replace: true })
        }
      />
      {error && <Failure error={error} retry={reload} />}
      {!data && !error && <Loading>Measuring CPU use…</Loading>}
      {processes?.length === 0 && (
        <Empty title={filter ? "No process matches" : "This agent lists no processes"}>
          {filter && "Try a part of its name or path, or its whole pid. "}
          An agent lists only what it may profile: check its privileges, its policy and its PID
          namespace.
        </Empty>
      )}
      {processes && processes.length > 0 && (
        <ProcessTable key={filter} processes={processes} selector={selector} />
      )}
      {data && data.omitted > 0 && (
        <p class="muted">
          The agent left out the {formatCount(data.omitted)} processes with the least CPU time. A
          new session can still name them.
        </p>
      )}
    </>
  );
}
