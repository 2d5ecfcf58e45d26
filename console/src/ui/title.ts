import { useEffect } from "preact/hooks";

/** Names the tab and the history entry. */
export function useTitle(title: string | undefined): void {
  useEffect(() => {
    if (title !== undefined) document.title = `${title} · Sonde`;
  }, [title]);
}
