// The schedules, or the triggers. `?plan=ID` opens one.
import { useState } from "preact/hooks";
import { changePlan, deletePlan, listPlans, type Plan, type PlanKind } from "../api/plans";
import { href, setParams, useRoute } from "../route";
import { Badge } from "../ui/badge";
import { useCan } from "../ui/role";
import { Empty } from "../ui/states";
import { useLoad } from "../ui/use_load";
import { Confirm } from "./confirm";
import { ListTable, Loaded } from "./list_parts";
import { PlanCard, POLL_MS } from "./plans_detail";
import { PlanForm } from "./plans_form";
import { coverageText, PLAN_TONES, timingText, whenText } from "./plans_text";
import { recordingText, targetText } from "./session_text";
import { ActionError, useAction } from "./use_action";

const WORDS = {
  schedule: {
    title: "Schedules",
    purpose: "A schedule has agents record at intervals, even while they are offline.",
  },
  trigger: {
    title: "Triggers",
    purpose: "A trigger has agents record when a process uses too much CPU or memory, or asks.",
  },
};

const COLUMNS = ["Name", "State", "When", "Records", "Agents", "Runs"];

function PlanCells({ kind, plan }: { kind: PlanKind; plan: Plan }) {
  const troubled = plan.coverage.unable > 0 || plan.notes.length > 0;
  const toTop = () => {
    scrollTo(0, 0);
  };
  return (
    <>
      <td class="lead">
        <a href={href(`/${kind}s`, { plan: plan.id })} onClick={toTop}>
          {plan.name}
        </a>
      </td>
      <td>
        <Badge tone={PLAN_TONES[plan.state]}>{plan.state}</Badge>
      </td>
      <td data-label="When">
        {whenText(plan)}
        <small>{timingText(plan)}</small>
      </td>
      <td data-label="Records">
        {targetText(plan.target)}
        <small>{recordingText(plan)}</small>
      </td>
      <td data-label="Agents">
        <span class={troubled ? "warning-text" : undefined}>{coverageText(plan)}</span>
        <small class="mono">{plan.agents}</small>
      </td>
      <td data-label="Runs">
        {plan.fired} fired
        {plan.missed > 0 && <span class="warning-text">, {plan.missed} missed</span>}
      </td>
    </>
  );
}

export function PlansPage({ kind }: { kind: PlanKind }) {
  const chosen = useRoute().params.get("plan");
  const canChange = useCan("operator");
  const [creating, setCreating] = useState(false);
  const [doomed, setDoomed] = useState<Plan>();
  const [changes, setChanges] = useState(0);
  const changing = useAction();
  const load = useLoad((signal) => listPlans(kind, signal), [kind, changes], { pollMs: POLL_MS });
  const { title, purpose } = WORDS[kind];
  const changed = () => {
    setChanges((count) => count + 1);
  };
  const buttons = (plan: Plan) => {
    const verb = plan.state === "active" ? "Pause" : "Resume";
    const toggle = () => {
      changing.run(() =>
        changePlan(kind, plan.id, verb === "Pause" ? "pause" : "resume").then(changed),
      );
    };
    return (
      <td class="row-buttons">
        <button type="button" aria-label={`${verb} ${plan.name}`} onClick={toggle}>
          {verb}
        </button>
        <button
          type="button"
          aria-label={`Delete ${plan.name}`}
          onClick={() => {
            setDoomed(plan);
          }}
        >
          Delete
        </button>
      </td>
    );
  };
  return (
    <div class="page stack">
      <div class="title-row">
        <h1>{title}</h1>
        {canChange && !creating && (
          <button
            type="button"
            onClick={() => {
              setCreating(true);
            }}
          >
            New {kind}
          </button>
        )}
      </div>
      {creating && (
        <PlanForm
          kind={kind}
          onCreated={(plan) => {
            setCreating(false);
            changed();
            setParams({ plan });
          }}
          onCancel={() => {
            setCreating(false);
          }}
        />
      )}
      {chosen && !creating && <PlanCard key={chosen} kind={kind} id={chosen} changes={changes} />}
      <ActionError action={changing} failed={`The ${kind} was not changed`} />
      <Loaded load={load}>
        {(plans) =>
          plans.length > 0 ? (
            <ListTable label={title} columns={canChange ? [...COLUMNS, ""] : COLUMNS}>
              {plans.map((plan) => (
                <tr key={plan.id}>
                  <PlanCells kind={kind} plan={plan} />
                  {canChange && buttons(plan)}
                </tr>
              ))}
            </ListTable>
          ) : (
            !creating && (
              <Empty title={`No ${kind}s yet`}>
                {purpose} {canChange ? `Make one with New ${kind}.` : "An operator can make one."}
              </Empty>
            )
          )
        }
      </Loaded>
      {doomed && (
        <Confirm
          title={`Delete the ${kind} ${doomed.name}?`}
          verb={`Delete ${kind}`}
          act={() => deletePlan(kind, doomed.id).then(changed)}
          onClose={() => {
            setDoomed(undefined);
          }}
        >
          <p>
            This cannot be undone. Its sessions stay, and an agent that is offline goes on until it
            next connects.
          </p>
        </Confirm>
      )}
    </div>
  );
}
