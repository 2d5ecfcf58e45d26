import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { toApiError, type ApiError } from "../api/client";

export interface Loaded<T> {
  data?: T;
  error?: ApiError;
  loading: boolean;
  reload: () => void;
}

export interface LoadOptions<T> {
  /** The pause between an answer and the next request. Undefined ends the polling. */
  pollMs?: number | ((data: T) => number | undefined);
}

const RETRY_MS = 3000;

/**
 * Calls `load` whenever `deps` change. The last data stays while newer data loads, and beside an
 * error. Polls never overlap, do not count as `loading`, rest while the tab is hidden, and go on
 * after a failure that may pass.
 */
export function useLoad<T>(
  load: (signal: AbortSignal) => Promise<T>,
  deps: readonly unknown[],
  options: LoadOptions<T> = {},
): Loaded<T> {
  const [state, setState] = useState<Omit<Loaded<T>, "reload">>({ loading: true });
  const [round, setRound] = useState(0);
  const latest = useRef({ load, options });
  latest.current = { load, options };

  useEffect(() => {
    const abort = new AbortController();
    let timer: number | undefined;
    const pollIn = (ms: number | undefined) => {
      if (ms !== undefined) timer = window.setTimeout(poll, ms);
    };
    function poll() {
      if (!document.hidden) void run();
      else
        document.addEventListener("visibilitychange", poll, { once: true, signal: abort.signal });
    }
    async function run() {
      try {
        const data = await latest.current.load(abort.signal);
        if (abort.signal.aborted) return;
        setState({ data, loading: false });
        const { pollMs } = latest.current.options;
        pollIn(typeof pollMs === "function" ? pollMs(data) : pollMs);
      } catch (thrown) {
        if (abort.signal.aborted) return;
        const error = toApiError(thrown);
        setState(({ data }) => ({ data, error, loading: false }));
        const mayPass = error.status === 0 || error.status === 409 || error.status >= 500;
        if (mayPass && latest.current.options.pollMs !== undefined) pollIn(RETRY_MS);
      }
    }
    setState((old) => (old.loading ? old : { data: old.data, loading: true }));
    void run();
    return () => {
      abort.abort();
      clearTimeout(timer);
    };
  }, [...deps, round]);

  const reload = useCallback(() => setRound((count) => count + 1), []);
  return { ...state, reload };
}
