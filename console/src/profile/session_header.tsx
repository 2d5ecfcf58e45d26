// Says what a session recorded, where, when and for whom.
import type { Session } from "../api/sessions";
import { formatAgo, formatTime } from "../format";
import { recordingText, targetText } from "../pages/session_text";
import { Labels } from "../ui/badge";
import { ExportMenu } from "./export_menu";
import type { View } from "./view";

export function titleOf(session: Session): string {
  if (session.import) return session.origin?.name || "Imported file";
  return `${targetText(session.target)}: ${recordingText(session)}`;
}

function starterOf({ origin, created_by: creator }: Session): string {
  if (origin?.kind === "recovered") return "recovered from its agents";
  if (origin && origin.kind !== "import") {
    return `by the ${origin.kind} ${origin.name}${origin.cause === "" ? "" : ` (${origin.cause})`}`;
  }
  return creator ? `by ${creator.name || creator.token}` : "";
}

function agentsOf({ counts, runs, agents }: Session): string {
  const [only] = runs;
  if (counts.runs === 1 && only) return `on ${only.agent}`;
  return agents === null || agents === "*" ? "" : `on ${agents}`;
}

/** Without a `view` there is nothing to export yet. */
export function SessionHeader({ session, view }: { session: Session; view: View | undefined }) {
  const facts = session.import
    ? ["Imported file"]
    : [agentsOf(session), session.stacks === "both" ? "" : `${session.stacks} stacks only`];
  return (
    <header class="profile-header">
      <div>
        <h1>{titleOf(session)}</h1>
        <p class="muted">
          {[...facts, starterOf(session)].map((fact) => fact !== "" && `${fact} · `)}
          <time dateTime={session.created} title={formatAgo(session.created)}>
            {session.origin?.estimated && "about "}
            {formatTime(session.created)}
          </time>
          {" · "}
          <span class="mono">{session.id}</span> {session.import && <Labels labels={session.import.labels} />}
        </p>
      </div>
      {view && <ExportMenu id={session.id} view={view} />}
    </header>
  );
}
