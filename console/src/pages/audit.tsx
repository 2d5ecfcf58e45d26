// The audit log: who did what, newest first.
import { listAudit, type AuditEntry } from "../api/tokens";
import { formatTime } from "../format";
import { href } from "../route";
import { Badge } from "../ui/badge";
import { Empty } from "../ui/states";
import { useLoad } from "../ui/use_load";
import { TextField, useUrlForm } from "./form_fields";
import { ListTable, Loaded, PageLinks } from "./list_parts";
import { useSettled } from "./use_settled";

const COLUMNS = ["Action", "Outcome", "Time", "Who", "Object", "Request"];

function linkTo({ action, object, status }: AuditEntry): string | undefined {
  if (status === null || status >= 400 || action === "agent.remove") return undefined;
  const [kind = ""] = action.split(".");
  if (kind === "session" || kind === "agent") return href(`/${kind}s/${object}`);
  if (kind === "schedule" || kind === "trigger") return href(`/${kind}s`, { plan: object });
  return undefined;
}

function Outcome({ entry: { status } }: { entry: AuditEntry }) {
  if (status === null) return <Badge tone="warn">unfinished</Badge>;
  if (status >= 500) return <Badge tone="danger">failed {status}</Badge>;
  if (status >= 400) return <Badge tone="warn">refused {status}</Badge>;
  return <Badge tone="ok">done</Badge>;
}

function EntryRow({ entry }: { entry: AuditEntry }) {
  const link = linkTo(entry);
  return (
    <tr>
      <td class="lead unbroken">{entry.action}</td>
      <td>
        <Outcome entry={entry} />
      </td>
      <td class="unbroken" data-label="Time">
        <time dateTime={entry.time}>{formatTime(entry.time)}</time>
      </td>
      <td data-label="Who">
        {entry.token_id === "" ? (
          "the controller's host"
        ) : (
          <a href={href("/audit", { token: entry.token_id })}>
            {entry.token_name || entry.token_id}
          </a>
        )}
        <small class="unbroken">{entry.address}</small>
      </td>
      <td data-label="Object">
        {entry.object && (
          <span class="mono">{link ? <a href={link}>{entry.object}</a> : entry.object}</span>
        )}
      </td>
      <td data-label="Request">
        {entry.summary && <span class="mono muted">{entry.summary}</span>}
      </td>
    </tr>
  );
}

export function AuditPage() {
  const form = useUrlForm();
  const { action, token, object, since, until, cursor } = form.fields;
  const filter = useSettled({ action, token, object, since, until });
  const load = useLoad(
    (signal) => listAudit({ ...filter, cursor, limit: "50" }, signal),
    [filter, cursor],
  );
  return (
    <div class="page stack">
      <div class="title-row">
        <h1>Audit log</h1>
        <button type="button" onClick={load.reload}>
          Refresh
        </button>
      </div>
      <div class="form-row" role="search">
        <TextField form={form} name="action" label="Action" placeholder="Such as session" />
        <TextField form={form} name="token" label="Token" placeholder="Name or id" />
        <TextField form={form} name="object" label="Object" placeholder="Id" />
        <TextField form={form} name="since" label="Since" placeholder="-1d, or RFC 3339" />
        <TextField form={form} name="until" label="Until" placeholder="now" />
      </div>
      <Loaded load={load}>
        {({ audit, next }) => (
          <>
            {audit.length === 0 ? (
              <Empty title="No entry matches">
                Changes are recorded, and reads are not.{" "}
                <a href={href("/audit")}>Clear the filters</a> to see them all.
              </Empty>
            ) : (
              <ListTable label="Audit log" columns={COLUMNS}>
                {audit.map((entry, index) => (
                  <EntryRow key={index} entry={entry} />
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
