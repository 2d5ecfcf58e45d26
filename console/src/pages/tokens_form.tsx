// The form that creates a token.
import { createToken, type NewToken } from "../api/tokens";
import { ChoiceField, TextField, useFirstFocus, useForm } from "./form_fields";
import { bodyOf, type Fields } from "./form_request";
import { ActionError, useAction } from "./use_action";

const ROLES = { viewer: "viewer", operator: "operator", admin: "admin", agent: "agent" };

const RIGHTS: Fields = {
  viewer: "Reads agents, sessions and profiles",
  operator: "Also starts sessions and manages plans",
  admin: "Also manages tokens and reads the audit log",
  agent: "Lets agents join, and cannot sign in",
};

function labelsOf(text: string): Record<string, string> {
  const pairs = text.split(",").filter((pair) => pair.trim() !== "");
  return Object.fromEntries(
    pairs.map((pair) => {
      const at = pair.indexOf("=");
      if (at < 0) throw new Error(`a label is key=value, not "${pair.trim()}"`);
      return [pair.slice(0, at).trim(), pair.slice(at + 1).trim()];
    }),
  );
}

function requestOf(fields: Fields): object {
  const request = bodyOf(fields, ["role", "name", "expires"]);
  if (fields.role !== "agent") return request;
  return { ...request, ...bodyOf(fields, ["max_uses"]), labels: labelsOf(fields.labels ?? "") };
}

interface Props {
  onCreated: (token: NewToken) => void;
  onCancel: () => void;
}

export function TokenForm({ onCreated, onCancel }: Props) {
  const form = useForm({ role: "viewer" });
  const panel = useFirstFocus<HTMLFormElement>();
  const creating = useAction();
  const { role = "" } = form.fields;
  const create = (event: Event) => {
    event.preventDefault();
    creating.run(async () => {
      onCreated(await createToken(requestOf(form.fields)));
    });
  };
  return (
    <form
      ref={panel}
      class="card stack"
      aria-label="New token"
      onSubmit={create}
      onInput={creating.clear}
    >
      <div class="form-row">
        <TextField form={form} name="name" label="Name" hint="Whom or what it is for" />
        <ChoiceField form={form} name="role" label="Role" choices={ROLES} hint={RIGHTS[role]} />
        <TextField
          form={form}
          name="expires"
          label="Expires after"
          placeholder="never"
          hint="Such as 12h or 30d"
        />
      </div>
      {role === "agent" && (
        <div class="form-row">
          <TextField
            form={form}
            name="max_uses"
            label="Uses"
            placeholder="any number"
            hint="How many agents can join with it"
          />
          <TextField
            form={form}
            name="labels"
            label="Labels"
            hint="Such as site=lisbon,tier=edge. Its agents cannot change them"
            wide
          />
        </div>
      )}
      <ActionError action={creating} failed="The token was not created" />
      <div class="form-buttons">
        <button type="submit" class="primary" disabled={creating.busy}>
          Create token
        </button>
        <button type="button" onClick={onCancel}>
          Cancel
        </button>
      </div>
    </form>
  );
}
