// The form that starts a session. All of its state is in the URL, so a link is a prepared request.
import { startSession } from "../api/sessions";
import { navigate } from "../route";
import { CopyBlock } from "../ui/copy";
import { TextField, useUrlForm } from "./form_fields";
import { sessionRequestOf } from "./form_request";
import { cliCommand, curlCommand } from "./new_session_commands";
import { AgentPreview } from "./new_session_preview";
import { RecordingFields } from "./recording_fields";
import { ActionError, useAction } from "./use_action";
import { useIdempotencyKey } from "./use_idempotency_key";

function NewSession() {
  const form = useUrlForm();
  const starting = useAction();
  const request = sessionRequestOf(form.fields);
  const key = useIdempotencyKey(request);
  const controller = new URL(".", location.href);
  const address = controller.origin + controller.pathname.slice(0, -1);
  const start = (event: Event) => {
    event.preventDefault();
    starting.run(async () => {
      navigate(`/sessions/${(await startSession(request, key)).id}`);
    });
  };
  return (
    <div class="two-columns">
      <form class="card stack" aria-label="New session" onSubmit={start} onInput={starting.clear}>
        <RecordingFields form={form}>
          <div class="form-row">
            <TextField
              form={form}
              name="pick"
              label="Pick"
              placeholder="all"
              hint="Only this many, at random"
            />
            <TextField
              form={form}
              name="start_at"
              label="Start time"
              placeholder="now"
              hint="+5m, or an RFC 3339 time"
            />
            <TextField
              form={form}
              name="expires"
              label="Expiry"
              placeholder="none"
              hint="Wait this long for those offline"
            />
          </div>
        </RecordingFields>
        <ActionError action={starting} failed="The session did not start" />
        <div class="form-buttons">
          <button type="submit" class="primary" disabled={starting.busy}>
            Start session
          </button>
        </div>
      </form>
      <div class="stack">
        <AgentPreview request={request} />
        <section class="card stack" aria-label="From a terminal">
          <h2>From a terminal</h2>
          <CopyBlock label="CLI command" text={cliCommand(request, address)} />
          <CopyBlock label="curl command" text={curlCommand(request, address)} />
          <p class="muted">
            Both take an operator's token from <code>SONDE_TOKEN</code>.
            {controller.protocol === "https:" && (
              <>
                {" "}
                With the controller's own certificate, give curl <code>--cacert ca.pem</code>.
                Behind a TLS proxy, give the CLI <code>--ca system</code>.
              </>
            )}
          </p>
        </section>
      </div>
    </div>
  );
}

export function NewSessionPage() {
  return (
    <div class="page stack">
      <h1>New session</h1>
      <NewSession />
    </div>
  );
}
