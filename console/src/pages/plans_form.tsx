// The form that creates a schedule or a trigger.
import { createPlan, type PlanKind } from "../api/plans";
import type { RequestBody } from "../api/sessions";
import { ChoiceField, TextField, useFirstFocus, useForm, type Form } from "./form_fields";
import { bodyOf, recordingOf, type Fields } from "./form_request";
import { RecordingFields } from "./recording_fields";
import { ActionError, useAction } from "./use_action";
import { useIdempotencyKey } from "./use_idempotency_key";

const CONDITIONS = { cpu_above: "CPU use", memory_above: "Memory use", sdk: "A call to the SDK" };

const THRESHOLDS: Partial<Record<string, { label: string; hint: string }>> = {
  cpu_above: { label: "CPU above", hint: "A share of one CPU, such as 80%" },
  memory_above: { label: "Memory above", hint: "A resident size, such as 2GiB" },
  sdk: { label: "Name that it fires", hint: "As passed to sonde_trigger" },
};

function whenOf(kind: PlanKind, fields: Fields): string[] {
  if (kind === "schedule") return ["name", "every", "jitter"];
  const { condition = "cpu_above" } = fields;
  return [
    condition,
    ...(condition === "sdk" ? [] : ["name", "for"]),
    "cooldown",
    ...(fields.look_back ? ["look_back", "look_back_hz"] : []),
  ];
}

// In the form `name` is the target's, so the plan's own is `title`.
function requestOf(kind: PlanKind, fields: Fields): RequestBody {
  return {
    ...recordingOf(fields),
    ...bodyOf({ ...fields, name: fields.title }, whenOf(kind, fields)),
  };
}

function ScheduleFields({ form }: { form: Form }) {
  return (
    <div class="form-row">
      <TextField form={form} name="title" label="Name" placeholder="optional" />
      <TextField form={form} name="every" label="Every" hint="Such as 15m or 1h" required />
      <TextField
        form={form}
        name="jitter"
        label="Jitter"
        placeholder="none"
        hint="Without it, all record at once"
      />
    </div>
  );
}

function TriggerFields({ form }: { form: Form }) {
  const { condition = "cpu_above", look_back: lookBack } = form.fields;
  const threshold = THRESHOLDS[condition];
  return (
    <>
      {condition !== "sdk" && (
        <div class="form-row">
          <TextField form={form} name="title" label="Name" placeholder="optional" />
        </div>
      )}
      <div class="form-row">
        <ChoiceField form={form} name="condition" label="Fires on" choices={CONDITIONS} />
        {threshold && <TextField form={form} name={condition} {...threshold} required />}
        {condition !== "sdk" && <TextField form={form} name="for" label="For" placeholder="5s" />}
      </div>
      <div class="form-row">
        <TextField
          form={form}
          name="cooldown"
          label="Cooldown"
          placeholder="10m"
          hint="From one firing to the next"
        />
        <TextField
          form={form}
          name="look_back"
          label="Look back"
          placeholder="none"
          hint="Keeps sampling, to include the time before"
        />
        {lookBack && (
          <TextField form={form} name="look_back_hz" label="Look-back rate (Hz)" placeholder="19" />
        )}
      </div>
    </>
  );
}

interface Props {
  kind: PlanKind;
  onCreated: (id: string) => void;
  onCancel: () => void;
}

export function PlanForm({ kind, onCreated, onCancel }: Props) {
  const form = useForm({});
  const panel = useFirstFocus<HTMLFormElement>();
  const creating = useAction();
  const request = requestOf(kind, form.fields);
  const key = useIdempotencyKey(request);
  const create = (event: Event) => {
    event.preventDefault();
    creating.run(async () => {
      onCreated((await createPlan(kind, request, key)).id);
    });
  };
  return (
    <form
      ref={panel}
      class="card stack"
      aria-label={`New ${kind}`}
      onSubmit={create}
      onInput={creating.clear}
    >
      <div class="two-columns">
        <div class="stack">
          <h2>When to record</h2>
          {kind === "schedule" ? <ScheduleFields form={form} /> : <TriggerFields form={form} />}
        </div>
        <div class="stack">
          <h2>What to record</h2>
          <RecordingFields form={form} needsAgents />
        </div>
      </div>
      <ActionError action={creating} failed={`The ${kind} was not created`} />
      <div class="form-buttons">
        <button type="submit" class="primary" disabled={creating.busy}>
          Create {kind}
        </button>
        <button type="button" onClick={onCancel}>
          Cancel
        </button>
      </div>
    </form>
  );
}
