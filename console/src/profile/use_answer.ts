// Loads the answer to a question about data that may be growing.
import { useEffect, useRef, useState } from "preact/hooks";
import { type ApiError, toApiError } from "../api/client";

/** A rerun waits this many times as long as the last run took, to leave the controller to others. */
const PAUSE_FACTOR = 3;

export interface Revision {
  /** Changes when the data does. */
  id: unknown;
  /** The least wait between an answer and the request for a newer one. 0 once no more are expected. */
  pauseMs: number;
}

export interface Answer<T> {
  /** The latest that came, which is to an earlier question if `stale`. */
  data: T | undefined;
  stale: boolean;
  error: ApiError | undefined;
  reload: () => void;
}

/**
 * A new `question` abandons the request under way, so an old answer never replaces a newer one.
 * A new `revision` waits for it instead, and then for its pause: a fleet's windows can come faster
 * than they are merged, and starting over each time would never show anything.
 */
export function useAnswer<T>(
  load: (signal: AbortSignal) => Promise<T>,
  question: unknown,
  revision: Revision,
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
    let last = { began: 0, ended: 0 };
    let timer: number | undefined;
    const run = (again: boolean) => {
      const { id, pauseMs } = latest.current.revision;
      if (signal.aborted || busy || (!again && asked === id)) return;
      window.clearTimeout(timer);
      const began = performance.now();
      const due = last.ended + Math.max(pauseMs, PAUSE_FACTOR * (last.ended - last.began));
      if (!again && pauseMs > 0 && began < due) {
        timer = window.setTimeout(() => {
          run(false);
        }, Math.ceil(due - began));
        return;
      }
      busy = true;
      asked = id;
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
          last = { began, ended: performance.now() };
          run(false);
        });
    };
    ask.current = run;
    run(true);
    return () => {
      controller.abort();
      window.clearTimeout(timer);
    };
  }, [key]);
  useEffect(() => {
    ask.current?.(false);
  }, [revision.id, revision.pauseMs]);

  return {
    data: answered?.data,
    stale: answered?.key !== key,
    error: failed?.key === key ? failed.error : undefined,
    reload: () => ask.current?.(true),
  };
}
