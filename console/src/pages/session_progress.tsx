// How far each agent of a session has come, and why any of them gave nothing.
import { useState } from "preact/hooks";
import { cancelSession, getSession, type Run, type RunState, type Session } from "../api/sessions";
import { formatCount, formatTime } from "../format";
import { href } from "../route";
import { Badge, type Tone } from "../ui/badge";
import { useCan } from "../ui/role";
import { Failure } from "../ui/states";
import { useLoad } from "../ui/use_load";
import { countOf, outcomeOf, secondsOf } from "./session_text";
import { ActionError, useAction } from "./use_action";
import "./session_progress.css";

const FIRST_ROWS = 5;
const MORE_ROWS = 100;

// In the order of the bar.
const TONES: Record<RunState, Tone> = {
  done: "ok",
  uploading: "accent",
  running: "accent",
  pending: "muted",
  cancelled: "muted",
  skipped: "warn",
  expired: "warn",
  failed: "danger",
};

/** Those that did not answer come first, then those with something to explain. */
function rankOf(run: Run): number {
  if (!run.answered) return 0;
  if (run.reason !== "") return 1;
  return run.state === "done" ? 3 : 2;
}

function RunRow({ run, seconds }: { run: Run; seconds: number }) {
  const { committed, lost } = run.windows;
  const elapsed = run.started === null ? 0 : (Date.now() - Date.parse(run.started)) / 1000;
  return (
    <li>
      <a href={href(`/agents/${run.agent_id}`)}>{run.agent}</a>
      <span>
        <Badge tone={run.state === "done" && run.reason !== "" ? "warn" : TONES[run.state]}>
          {run.state}
        </Badge>
      </span>
      <span class="muted">
        {run.answered ? countOf(committed, "window") : "no answer"}
        {lost > 0 && `, ${lost} lost`}
      </span>
      <span class="run-reason">
        {run.reason === "" && run.state === "running" ? (
          <progress aria-label={`Recording on ${run.agent}`} max={seconds} value={elapsed} />
        ) : (
          run.reason
        )}
      </span>
    </li>
  );
}

function Runs({ session }: { session: Session }) {
  const [shown, setShown] = useState(FIRST_ROWS);
  const [filter, setFilter] = useState("");
  const { counts } = session;
  // A large session may come with only its notable runs. The others are fetched on demand.
  const wantsMore = filter !== "" || shown > FIRST_ROWS || counts.runs <= FIRST_ROWS;
  const lacking = wantsMore && session.runs.length < counts.runs;
  const whole = useLoad(
    (signal) => (lacking ? getSession(session.id, "all", signal) : Promise.resolve(session)),
    [session.id, session.ended, lacking],
    { pollMs: lacking && !session.ended ? 2000 : undefined },
  );
  const wanted = filter.toLowerCase();
  const runs = (lacking ? (whole.data ?? session) : session).runs
    .filter((run) => `${run.agent} ${run.state} ${run.reason}`.toLowerCase().includes(wanted))
    .sort((a, b) => rankOf(a) - rankOf(b));
  const hidden = (filter === "" ? counts.runs : runs.length) - Math.min(shown, runs.length);
  const seconds = secondsOf(session.duration);
  return (
    <>
      {whole.error && <Failure error={whole.error} retry={whole.reload} />}
      <ul class="runs" aria-label="Runs">
        {runs.slice(0, shown).map((run) => (
          <RunRow key={run.agent_id} run={run} seconds={seconds} />
        ))}
      </ul>
      {counts.runs > FIRST_ROWS && (
        <div class="progress-line">
          <input
            type="search"
            aria-label="Find a run"
            placeholder="Agent, state or reason"
            value={filter}
            onInput={(event) => {
              setFilter(event.currentTarget.value);
            }}
          />
          {runs.length === 0 && filter !== "" && (
            <span class="muted">{whole.loading ? "Looking…" : "No run matches."}</span>
          )}
          {hidden > 0 && (
            <button
              type="button"
              class="quiet"
              onClick={() => {
                setShown(shown + MORE_ROWS);
              }}
            >
              Show more ({countOf(hidden, "run")} hidden)
            </button>
          )}
        </div>
      )}
    </>
  );
}

export function SessionProgress({ session, reload }: { session: Session; reload: () => void }) {
  const canCancel = useCan("operator") && !session.ended && session.state !== "cancelled";
  const cancelling = useAction();
  const [chosen, setChosen] = useState<boolean>();
  const { counts } = session;
  if (counts.runs === 0) return null;

  const whole = session.ended && session.complete;
  const open = chosen ?? !whole;
  const outcome = outcomeOf(session);
  const states = (Object.keys(TONES) as RunState[])
    .map((state) => ({ state, count: counts.states[state] ?? 0 }))
    .filter(({ count }) => count > 0);
  const cancel = () => {
    cancelling.run(async () => {
      await cancelSession(session.id);
      reload();
    });
  };
  return (
    <section class={open ? "session-progress card" : "session-progress"} aria-label="Progress">
      <div class="progress-line">
        <Badge tone={outcome.tone}>{outcome.text}</Badge>
        <span role="status">
          {formatCount(counts.runs - counts.unanswered)} of {countOf(counts.runs, "agent")} answered
        </span>
        <span class="muted">
          {!whole && states.map(({ state, count }) => `${formatCount(count)} ${state} · `).join("")}
          {countOf(counts.windows, "window")}
          {counts.matched > counts.runs && ` · picked from ${formatCount(counts.matched)}`}
          {session.state === "pending" &&
            session.start_at !== null &&
            ` · starts ${formatTime(session.start_at)}`}
        </span>
        <button
          type="button"
          class="quiet"
          aria-expanded={open}
          onClick={() => {
            setChosen(!open);
          }}
        >
          {open ? "Hide agents" : "Show agents"}
        </button>
        {canCancel && (
          <button
            type="button"
            class="danger progress-cancel"
            title="Stops the recordings. What they hold is still uploaded."
            disabled={cancelling.busy}
            onClick={cancel}
          >
            Cancel session
          </button>
        )}
      </div>
      <ActionError action={cancelling} failed="The session was not cancelled" />
      {open && counts.runs > 1 && (
        <div class="progress-bar" aria-hidden="true">
          {states.map(({ state, count }) => (
            <span key={state} data-tone={TONES[state]} style={{ flexGrow: count }} />
          ))}
        </div>
      )}
      {open && <Runs session={session} />}
    </section>
  );
}
