import { useMemo } from "preact/hooks";

/** A key that lasts while `request` is unchanged, so a retry after a lost answer acts once. */
export function useIdempotencyKey(request: object): string {
  return useMemo(
    () => `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`,
    [JSON.stringify(request)],
  );
}
