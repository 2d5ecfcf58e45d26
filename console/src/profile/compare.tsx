// Picks a session from the history to compare with, and says what is being compared.
import { useState } from "preact/hooks";
import type { DiffAnswer } from "../api/profile_types";
import { getSession, listSessions, type Session } from "../api/sessions";
import { formatTime, formatWeight } from "../format";
import { href, setParams } from "../route";
import { Failure, Loading } from "../ui/states";
import { useLoad } from "../ui/use_load";
import { Menu } from "./menu";
import { titleOf } from "./session_header";
import { hasResult } from "./use_session";
import type { View } from "./view";

const LISTED = 200;

function History({ session, close }: { session: Session; close: () => void }) {
  const [filter, setFilter] = useState("");
  const { data, error, reload } = useLoad((signal) => listSessions({ limit: String(LISTED) }, signal), []);
  if (!data) return error ? <Failure error={error} retry={reload} /> : <Loading />;
  const wanted = filter.trim();
  const choices = data.sessions
    .filter((one) => one.id !== session.id && hasResult(one))
    .filter((one) => one.import || session.import || one.kind === session.kind)
    .filter((one) => `${titleOf(one)} ${one.agents ?? ""} ${one.id}`.toLowerCase().includes(wanted.toLowerCase()));
  const choose = (base: string) => {
    setParams({ base, from: undefined, to: undefined, other: undefined });
    close();
  };
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        if (wanted !== "") choose(choices[0]?.id ?? wanted);
      }}
    >
      <input
        type="search"
        aria-label="Find a session"
        placeholder="Target, agents or id"
        value={filter}
        onInput={(event) => {
          setFilter(event.currentTarget.value);
        }}
      />
      {choices.map((one) => (
        <button
          key={one.id}
          type="button"
          class="profile-choice stacked"
          onClick={() => {
            choose(one.id);
          }}
        >
          <span>{titleOf(one)}</span>{" "}
          <span class="muted">
            {formatTime(one.created)} · <span class="mono">{one.id}</span>
            {!one.complete && " · incomplete"}
          </span>
        </button>
      ))}
      {choices.length === 0 && wanted === "" && (
        <p class="muted">No other recent session has a result of this kind. Record one, or import a file.</p>
      )}
      {(data.next !== null || (choices.length === 0 && wanted !== "")) && (
        <p class="muted">For a session that is not listed, paste its id and press Enter.</p>
      )}
    </form>
  );
}

export function CompareMenu({ session }: { session: Session }) {
  return <Menu label="Compare">{(close) => <History session={session} close={close} />}</Menu>;
}

export function useBaseSession(id: string): Session | undefined {
  const load = (signal: AbortSignal) => (id === "" ? Promise.resolve(null) : getSession(id, "notable", signal));
  const { data } = useLoad(load, [id]);
  return data?.id === id ? data : undefined;
}

interface ComparisonProps {
  view: View;
  base: Session | undefined;
  diff: DiffAnswer | undefined;
}

export function Comparison({ view, base, diff }: ComparisonProps) {
  return (
    <section class="profile-comparison card" aria-label="Comparison">
      <span>
        Changes since <a href={href(`/sessions/${view.base}`)}>{base ? titleOf(base) : view.base}</a>
        <span class="muted">
          {base && ` · ${formatTime(base.created)}`}
          {diff &&
            ` · ${formatWeight(diff.base.total, diff.unit)} then, ${formatWeight(diff.new.total, diff.unit)} here`}
        </span>
      </span>
      <select
        aria-label="Comparison mode"
        value={view.absolute ? "absolute" : "normalized"}
        onChange={(event) => {
          setParams({ mode: event.currentTarget.value === "absolute" ? "absolute" : undefined });
        }}
      >
        <option value="normalized">Normalized: shares</option>
        <option value="absolute">Absolute: weights</option>
      </select>
      <button
        type="button"
        onClick={() => {
          setParams({ base: undefined, mode: undefined });
        }}
      >
        Stop comparing
      </button>
      {diff?.notes.map((note) => (
        <p key={note} class="muted">
          {note}
        </p>
      ))}
    </section>
  );
}
