// The controller's tokens. A new one's secret is held only by this page, until it is dismissed.
import { useContext, useState } from "preact/hooks";
import { listTokens, revokeToken, type NewToken, type Token } from "../api/tokens";
import { formatTime } from "../format";
import { href, useRoute } from "../route";
import { Badge, Labels } from "../ui/badge";
import { CopyBlock } from "../ui/copy";
import { IdentityContext } from "../ui/role";
import { useLoad } from "../ui/use_load";
import { Confirm } from "./confirm";
import { useFirstFocus } from "./form_fields";
import { Ago, ListTable, Loaded, PageLinks } from "./list_parts";
import { TokenForm } from "./tokens_form";

const COLUMNS = ["Name", "State", "Role", "Created", "Last used", "Expires", ""];
const TONES = { active: "ok", "used up": "warn", expired: "warn", revoked: "muted" } as const;

const nameOf = (token: Token) => token.name || token.id;

function TokenRow({ token, own, onRevoke }: { token: Token; own: boolean; onRevoke: () => void }) {
  const joins = token.role === "agent";
  return (
    <tr>
      <td class="lead">
        {token.name || <span class="muted">unnamed</span>}{" "}
        {own && <Badge tone="accent">yours</Badge>}
        <small>
          <a class="mono" href={href("/audit", { token: token.id })} title="What it has done">
            {token.id}
          </a>
        </small>
      </td>
      <td>
        <Badge tone={TONES[token.state]}>{token.state}</Badge>
      </td>
      <td data-label="Role">
        {token.role} <Labels labels={token.labels} />
        {joins && (
          <small>
            {token.uses}
            {token.max_uses !== null && ` of ${token.max_uses}`} joined
          </small>
        )}
      </td>
      <td data-label="Created">
        <Ago time={token.created} />
      </td>
      <td data-label="Last used">{token.last_used ? <Ago time={token.last_used} /> : "never"}</td>
      <td data-label="Expires">{token.expires ? formatTime(token.expires) : "never"}</td>
      <td class="row-buttons">
        {token.state !== "revoked" && (
          <button type="button" aria-label={`Revoke ${nameOf(token)}`} onClick={onRevoke}>
            Revoke
          </button>
        )}
      </td>
    </tr>
  );
}

interface RevokeProps {
  token: Token;
  own: boolean;
  onRevoked: () => void;
  onClose: () => void;
}

function Revoke({ token, own, onRevoked, onClose }: RevokeProps) {
  const [agents, setAgents] = useState(false);
  return (
    <Confirm
      title={`Revoke the token ${nameOf(token)}?`}
      verb="Revoke token"
      act={() => revokeToken(token.id, agents).then(onRevoked)}
      onClose={onClose}
    >
      <p>It stops working at once, and this cannot be undone. What it started goes on.</p>
      {own && <p class="warning-text">You are signed in with it, and will be signed out.</p>}
      {token.role === "agent" && (
        <label>
          <input
            type="checkbox"
            checked={agents}
            onChange={(event) => {
              setAgents(event.currentTarget.checked);
            }}
          />{" "}
          Also revoke the agents that joined with it
        </label>
      )}
    </Confirm>
  );
}

function Secret({ token, onDone }: { token: NewToken; onDone: () => void }) {
  const panel = useFirstFocus();
  return (
    <section ref={panel} class="card stack secret" aria-label="The new token">
      <h2>Copy the {token.role} token now</h2>
      <p>It cannot be shown again: the controller keeps only its hash.</p>
      <CopyBlock label="Token" text={token.token} />
      <div class="form-buttons">
        <button type="button" onClick={onDone}>
          Done
        </button>
      </div>
    </section>
  );
}

export function TokensPage() {
  const cursor = useRoute().params.get("cursor") ?? undefined;
  const load = useLoad((signal) => listTokens(cursor, signal), [cursor]);
  const ownId = useContext(IdentityContext)?.id;
  const [creating, setCreating] = useState(false);
  const [created, setCreated] = useState<NewToken>();
  const [doomed, setDoomed] = useState<Token>();
  const show = (token?: NewToken) => {
    setCreating(false);
    setCreated(token);
    load.reload();
  };
  const dismiss = () => {
    show();
  };
  return (
    <div class="page stack">
      <div class="title-row">
        <h1>Tokens</h1>
        {!creating && !created && (
          <button
            type="button"
            onClick={() => {
              setCreating(true);
            }}
          >
            New token
          </button>
        )}
      </div>
      {creating && <TokenForm onCreated={show} onCancel={dismiss} />}
      {created && <Secret token={created} onDone={dismiss} />}
      <Loaded load={load}>
        {({ tokens, next }) => (
          <>
            <ListTable label="Tokens" columns={COLUMNS}>
              {tokens.map((token) => (
                <TokenRow
                  key={token.id}
                  token={token}
                  own={token.id === ownId}
                  onRevoke={() => {
                    setDoomed(token);
                  }}
                />
              ))}
            </ListTable>
            <PageLinks next={next} />
          </>
        )}
      </Loaded>
      {doomed && (
        <Revoke
          token={doomed}
          own={doomed.id === ownId}
          onRevoked={load.reload}
          onClose={() => {
            setDoomed(undefined);
          }}
        />
      )}
    </div>
  );
}
