// A request that a person starts: whether it is under way, and why it failed.
import { useRef, useState } from "preact/hooks";
import { toApiError } from "../api/client";
import "./forms.css";

export interface Action {
  busy: boolean;
  error: string | undefined;
  /** Does nothing while an earlier call is under way, so a double click acts once. */
  run: (work: () => Promise<void>) => void;
  clear: () => void;
}

export function useAction(): Action {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<string>();
  const running = useRef(false);
  const run = (work: () => Promise<void>) => {
    if (running.current) return;
    running.current = true;
    setBusy(true);
    setError(undefined);
    void work()
      .catch((cause: unknown) => {
        setError(toApiError(cause).detail);
      })
      .finally(() => {
        running.current = false;
        setBusy(false);
      });
  };
  const clear = () => {
    setError(undefined);
  };
  return { busy, error, run, clear };
}

export function ActionError({ action, failed }: { action: Action; failed: string }) {
  if (action.error === undefined) return null;
  return (
    <p class="action-error" role="alert">
      <strong>{failed}:</strong> {action.error}
    </p>
  );
}
