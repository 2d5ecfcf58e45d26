// The history of sessions, newest first.
import { listSessions, type Session } from "../api/sessions";
import { formatWeight } from "../format";
import { href } from "../route";
import { Badge } from "../ui/badge";
import { useCan } from "../ui/role";
import { Empty } from "../ui/states";
import { useLoad } from "../ui/use_load";
import { ChoiceField, TextField, useUrlForm } from "./form_fields";
import { Ago, ListTable, Loaded, PageLinks } from "./list_parts";
import { countOf, outcomeOf, recordingText, targetText } from "./session_text";
import { ImportButton } from "./sessions_import";
import { ActionError, useAction } from "./use_action";
import { useSettled } from "./use_settled";

const STATES = {
  "": "Any",
  pending: "Pending",
  running: "Running",
  done: "Ended",
  cancelled: "Cancelled",
};

const ORIGINS = {
  "": "Any",
  request: "Request",
  schedule: "Schedule",
  trigger: "Trigger",
  import: "Import",
  recovered: "Recovered",
};

const COLUMNS = ["Session", "State", "Agents", "Origin", "Created"];

function OriginCell({ session: { origin, created_by: creator } }: { session: Session }) {
  const who = creator && `by ${creator.name || creator.token}`;
  const planned = origin?.kind === "schedule" || origin?.kind === "trigger";
  return (
    <td data-label="Origin">
      {origin?.kind ?? "request"}{" "}
      {planned &&
        (origin.plan === null ? (
          origin.name
        ) : (
          <a href={href(`/${origin.kind}s`, { plan: origin.plan })}>{origin.name}</a>
        ))}{" "}
      <span class="muted">{who}</span>
      {origin?.cause && <small>{origin.cause}</small>}
    </td>
  );
}

function SessionRow({ session }: { session: Session }) {
  const { counts, import: file } = session;
  const outcome = outcomeOf(session);
  return (
    <tr>
      <td class="lead">
        <a href={href(`/sessions/${session.id}`)}>
          {file ? session.origin?.name || "imported file" : targetText(session.target)}
        </a>
        <small>
          {file ? `${file.value}: ${formatWeight(file.total, file.unit)}` : recordingText(session)}
          {" · "}
          <span class="mono">{session.id}</span>
        </small>
      </td>
      <td>
        <Badge tone={outcome.tone}>{outcome.text}</Badge>
        {session.ended && session.reason && <small>{session.reason}</small>}
      </td>
      <td data-label={file ? undefined : "Agents"}>
        {!file &&
          (counts.unanswered > 0
            ? `${counts.runs - counts.unanswered} of ${counts.runs} answered`
            : countOf(counts.runs, "agent"))}
        {session.agents && <small class="mono">{session.agents}</small>}
      </td>
      <OriginCell session={session} />
      <td data-label="Created">
        {session.origin?.estimated && "about "}
        <Ago time={session.created} />
      </td>
    </tr>
  );
}

function NoSessions({ filtered }: { filtered: boolean }) {
  const canStart = useCan("operator");
  if (filtered) {
    return (
      <Empty title="No session matches">
        <a href={href("/sessions")}>Clear the filters</a> to see them all.
      </Empty>
    );
  }
  return (
    <Empty title="No sessions yet">
      {canStart ? (
        <>
          <a href={href("/new")}>Start one</a>, or drop a profile on this page to import it.
        </>
      ) : (
        "They appear here once an operator starts one."
      )}
    </Empty>
  );
}

export function SessionsPage() {
  const form = useUrlForm();
  const canStart = useCan("operator");
  const importing = useAction();
  const { state, origin, cursor } = form.fields;
  const { agent, plan } = useSettled({ agent: form.fields.agent, plan: form.fields.plan });
  const load = useLoad(
    (signal) => listSessions({ state, origin, agent, plan, cursor, limit: "50" }, signal),
    [state, origin, agent, plan, cursor],
    { pollMs: (page) => (page.sessions.every((session) => session.ended) ? 10_000 : 2000) },
  );
  return (
    <div class="page stack">
      <div class="title-row">
        <h1>Sessions</h1>
        {canStart && <ImportButton action={importing} />}
      </div>
      <ActionError action={importing} failed="The file was not imported" />
      <div class="form-row" role="search">
        <ChoiceField form={form} name="state" label="State" choices={STATES} />
        <ChoiceField form={form} name="origin" label="Origin" choices={ORIGINS} />
        <TextField form={form} name="agent" label="Agent" placeholder="Name or id" />
        <TextField form={form} name="plan" label="Schedule or trigger" placeholder="Id" />
      </div>
      <Loaded load={load}>
        {({ sessions, next }) => (
          <>
            {sessions.length === 0 ? (
              <NoSessions filtered={[state, origin, agent, plan, cursor].some(Boolean)} />
            ) : (
              <ListTable label="Sessions" columns={COLUMNS}>
                {sessions.map((session) => (
                  <SessionRow key={session.id} session={session} />
                ))}
              </ListTable>
            )}
            <PageLinks next={next} />
          </>
        )}
      </Loaded>
    </div>
  );
}
