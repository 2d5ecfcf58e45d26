// Loads the answer to a question about data that may be growing.
import { useEffect, useRef, useState } from "preact/hooks";
import { type ApiError, toApiError } from "../api/client";

export interface Answer<T> {
  /** The latest that came, which is to an earlier question if `stale`. */
  data: T | undefined;
  stale: boolean;
  error: ApiError | undefined;
  reload: () => void;
}

/**
 * A new `question` abandons the request under way, so an old answer never replaces a newer one.
 * A new `revision` waits for it instead: a fleet's windows can come faster than they are merged,
 * and starting over each time would never show anything.
 */
export function useAnswer<T>(
  load: (signal: AbortSignal) => Promise<T>,
  question: unknown,
  revision: unknown,
): Answer<T> {
  const key = JSON.stringify(question);
  const [answered, setAnswered] = useState<{ key: string; data: T }>();
  const [failed, setFailed] = useState<{ key: string; error: ApiError }>();
  const latest = useRef({ load, revision });
  latest.current = { load, revision };
  const ask = useRef<(again: boolean) => void>();

  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    let busy = false;
    let asked: unknown;
    const run = (again: boolean) => {
      if (signal.aborted || busy || (!again && asked === latest.current.revision)) return;
      busy = true;
      asked = latest.current.revision;
      if (again) setFailed(undefined);
      void latest.current
        .load(signal)
        .then((data) => {
          if (signal.aborted) return;
          setAnswered({ key, data });
          setFailed(undefined);
        })
        .catch((cause: unknown) => {
          if (signal.aborted) return;
          setFailed({ key, error: toApiError(cause) });
        })
        .finally(() => {
          busy = false;
          run(false);
        });
    };
    ask.current = run;
    run(true);
    return () => {
      controller.abort();
    };
  }, [key]);
  useEffect(() => {
    ask.current?.(false);
  }, [revision]);

  return {
    data: answered?.data,
    stale: answered?.key !== key,
    error: failed?.key === key ? failed.error : undefined,
    reload: () => ask.current?.(true),
  };
}
