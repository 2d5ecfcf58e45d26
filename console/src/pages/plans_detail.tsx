// One plan: the agents that cannot run it, and its latest sessions.
import { getPlan, type PlanDetail, type PlanKind } from "../api/plans";
import { href } from "../route";
import { Badge } from "../ui/badge";
import { useLoad } from "../ui/use_load";
import { Ago, Loaded } from "./list_parts";
import { coverageText, PLAN_TONES, whenText } from "./plans_text";
import { outcomeOf, recordingText, targetText } from "./session_text";

/** The list polls in step with the card, so that the two agree. */
export const POLL_MS = 3000;

function Problems({ plan }: { plan: PlanDetail }) {
  const unlisted = plan.coverage.unable - plan.problems.length;
  return (
    <div class="stack">
      <h3>Agents</h3>
      <p>
        <a class="mono" href={href("/fleet", { agents: plan.agents })}>
          {plan.agents}
        </a>
        : {coverageText(plan)}
      </p>
      {plan.notes.map((note) => (
        <p key={note} class="warning-text">
          {note}
        </p>
      ))}
      {plan.problems.length > 0 && (
        <ul class="plain-list" aria-label="Problems">
          {plan.problems.map(({ agent, agent_id: id, reason }) => (
            <li key={id}>
              <Badge tone="danger">unable</Badge>
              <a href={href(`/agents/${id}`)}>{agent}</a>
              <span>{reason}</span>
            </li>
          ))}
          {unlisted > 0 && <li class="muted">and {unlisted} more</li>}
        </ul>
      )}
    </div>
  );
}

function LatestSessions({ plan }: { plan: PlanDetail }) {
  return (
    <div class="stack">
      <h3>Latest sessions</h3>
      {plan.sessions.length === 0 ? (
        <p class="muted">None yet. Each run appears here once its agent tells of it.</p>
      ) : (
        <ul class="plain-list" aria-label="Latest sessions">
          {plan.sessions.map((session) => {
            const outcome = outcomeOf(session);
            return (
              <li key={session.id}>
                <Badge tone={outcome.tone}>{outcome.text}</Badge>
                <a href={href(`/sessions/${session.id}`)}>
                  {session.agent}, <Ago time={session.created} />
                </a>
                <span class="muted">{(session.ended && session.reason) || session.cause}</span>
              </li>
            );
          })}
          <li>
            <a href={href("/sessions", { plan: plan.id })}>All its sessions</a>
          </li>
        </ul>
      )}
    </div>
  );
}

/** `changes` counts what was done to plans on this page, each of which loads it anew. */
export function PlanCard({ kind, id, changes }: { kind: PlanKind; id: string; changes: number }) {
  const load = useLoad((signal) => getPlan(kind, id, signal), [kind, id, changes], {
    pollMs: POLL_MS,
  });
  return (
    <section class="card stack" aria-label={`The chosen ${kind}`}>
      <div class="title-row">
        <h2>
          {load.data?.name ?? id}{" "}
          {load.data && <Badge tone={PLAN_TONES[load.data.state]}>{load.data.state}</Badge>}
        </h2>
        <a href={href(`/${kind}s`)}>Close</a>
      </div>
      <Loaded load={load}>
        {(plan) => (
          <>
            <p class="muted">
              {targetText(plan.target)}: {recordingText(plan)}, {whenText(plan)} · created{" "}
              <Ago time={plan.created} /> · <span class="mono">{plan.id}</span>
            </p>
            <div class="two-columns">
              <Problems plan={plan} />
              <LatestSessions plan={plan} />
            </div>
          </>
        )}
      </Loaded>
    </section>
  );
}
