// What stands in for data that has not come, is empty, or cannot be had.
import type { ComponentChildren } from "preact";
import { toApiError } from "../api/client";
import "./states.css";

export function Loading({ children = "Loading…" }: { children?: ComponentChildren }) {
  return (
    <div class="state-loading" role="status">
      <span class="state-spinner" />
      {children}
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="state-empty">
      <h2>{title}</h2>
      <div class="muted">{children}</div>
    </div>
  );
}

const ADVICE: Record<number, string> = {
  403: "Ask an admin for a token with a higher role.",
  404: "Check the link. What it names may have been removed.",
  500: "The controller's log may say more.",
  502: "Check that the controller runs.",
  503: "Try again in a moment.",
  504: "Try again in a moment.",
};

export function Failure({ error, retry }: { error: unknown; retry?: () => void }) {
  const { status, detail } = toApiError(error);
  return (
    <div class="state-failure" role="alert">
      <div>
        <p class="state-detail">{detail}</p>
        {ADVICE[status] && <p class="muted">{ADVICE[status]}</p>}
      </div>
      {retry && (
        <button type="button" onClick={() => retry()}>
          Try again
        </button>
      )}
    </div>
  );
}
