import { useEffect, useState } from "preact/hooks";

const PAUSE_MS = 400;

/** Follows `value`, which is plain JSON, once typing has paused. */
export function useSettled<T>(value: T): T {
  const [settled, setSettled] = useState(value);
  const text = JSON.stringify(value);
  useEffect(() => {
    const timer = setTimeout(() => {
      setSettled((before) => (JSON.stringify(before) === text ? before : (JSON.parse(text) as T)));
    }, PAUSE_MS);
    return () => {
      clearTimeout(timer);
    };
  }, [text]);
  return settled;
}
