// What surrounds every page: navigation, who is signed in, and the last defence against a bug.
import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { post, SIGNED_OUT, toApiError } from "../api/client";
import { ActionError, useAction } from "../pages/use_action";
import { href } from "../route";
import { Badge } from "./badge";
import "./frame.css";
import { Logo, ThemeIcon } from "./icons";
import { Keyboard } from "./keyboard";
import { can, type Identity, type Role } from "./role";
import { Empty } from "./states";
import { toggleTheme } from "./theme";

export interface Section {
  title: string;
  role: Role;
}

/** By the first part of their path. */
export const SECTIONS: ReadonlyMap<string, Section> = new Map([
  ["fleet", { title: "Fleet", role: "viewer" }],
  ["sessions", { title: "Sessions", role: "viewer" }],
  ["schedules", { title: "Schedules", role: "viewer" }],
  ["triggers", { title: "Triggers", role: "viewer" }],
  ["tokens", { title: "Tokens", role: "admin" }],
  ["audit", { title: "Audit log", role: "admin" }],
]);

export function ErrorBoundary({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary((thrown) => console.error(thrown));
  if (!error) return <>{children}</>;
  return (
    <div class="page" role="alert">
      <Empty title="The console failed to draw this page">
        <p class="mono">{toApiError(error).detail}</p>
        <p>
          This is a bug in Sonde. Sessions go on, and the sonde command can fetch their results.
        </p>
        <button type="button" onClick={() => location.reload()}>
          Reload
        </button>
      </Empty>
    </div>
  );
}

export function Frame(props: { identity: Identity; section: string; children: ComponentChildren }) {
  const { identity } = props;
  const leaving = useAction();
  const signOut = async () => {
    await post("/sign-out");
    window.dispatchEvent(new Event(SIGNED_OUT));
  };
  return (
    <>
      <button
        type="button"
        class="frame-skip"
        onClick={() => document.querySelector("main")?.focus()}
      >
        Skip to the content
      </button>
      <header class="frame">
        <a class="frame-brand" href={href("/fleet")}>
          <Logo size={18} /> Sonde
        </a>
        <nav>
          {[...SECTIONS]
            .filter(([, { role }]) => can(identity, role))
            .map(([path, { title }]) => (
              <a
                key={path}
                href={href(path)}
                aria-current={path === props.section ? "page" : undefined}
              >
                {title}
              </a>
            ))}
        </nav>
        <div class="frame-tools">
          {can(identity, "operator") && (
            <a class="button primary" href={href("/new")}>
              New session
            </a>
          )}
          <span class="frame-user" title={`Signed in with the token ${identity.id}`}>
            {identity.name !== identity.role && <span>{identity.name || identity.id}</span>}
            <Badge>{identity.role}</Badge>
          </span>
          <Keyboard />
          <button
            type="button"
            class="quiet"
            aria-label="Switch theme"
            title="Switch theme"
            onClick={toggleTheme}
          >
            <ThemeIcon />
          </button>
          <button
            type="button"
            class="quiet"
            disabled={leaving.busy}
            onClick={() => leaving.run(signOut)}
          >
            Sign out
          </button>
        </div>
        <ActionError action={leaving} failed="You are still signed in" />
      </header>
      <main tabIndex={-1}>{props.children}</main>
    </>
  );
}
