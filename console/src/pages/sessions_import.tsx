// Stores a file as a session and opens it. The file is picked, or dropped anywhere on the page.
import { useEffect, useRef, useState } from "preact/hooks";
import { importFile } from "../api/sessions";
import { formatBytes } from "../format";
import { navigate } from "../route";
import type { Action } from "./use_action";

// The controller's limit. It hangs up on a longer body, and a browser then hides its answer.
const MAX_BYTES = 32 * 1024 * 1024;

async function importOne(files: File[]) {
  const [file] = files;
  if (!file || files.length > 1) throw new Error("drop one file at a time");
  if (file.size > MAX_BYTES) {
    throw new Error(
      `${file.name} has ${formatBytes(file.size)}, and the controller takes ` +
        `${formatBytes(MAX_BYTES)}; use "sonde import", which sends a smaller form of it`,
    );
  }
  navigate(`/sessions/${(await importFile(file)).id}`);
}

function useDrop(onFiles: (files: File[]) => void): boolean {
  const [dragging, setDragging] = useState(false);
  const latest = useRef(onFiles);
  latest.current = onFiles;
  useEffect(() => {
    const follow = (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      // Moving from one element to another also fires dragleave.
      setDragging(event.type === "dragover" || event.relatedTarget !== null);
      if (event.type === "drop") latest.current(Array.from(event.dataTransfer.files));
    };
    const listening = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      addEventListener(type, follow, { signal: listening.signal });
    }
    return () => {
      listening.abort();
    };
  }, []);
  return dragging;
}

export function ImportButton({ action }: { action: Action }) {
  const input = useRef<HTMLInputElement>(null);
  const take = (files: File[]) => {
    action.run(() => importOne(files));
  };
  const dragging = useDrop(take);
  return (
    <>
      <button
        type="button"
        title="A .sonde, pprof, folded or perf script file. You can also drop it on this page."
        disabled={action.busy}
        onClick={() => input.current?.click()}
      >
        {action.busy ? "Importing…" : "Import a file"}
      </button>
      <input
        ref={input}
        type="file"
        aria-label="Profile file"
        hidden
        onChange={({ currentTarget }) => {
          const files = Array.from(currentTarget.files ?? []);
          // So that the same file can be picked again.
          currentTarget.value = "";
          if (files.length > 0) take(files);
        }}
      />
      {dragging && <div class="drop-cover">Drop the profile to import it</div>}
    </>
  );
}
