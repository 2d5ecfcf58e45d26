import { useEffect, useRef, useState } from "preact/hooks";
import "./copy.css";

/** A command or a secret, with a button that copies it. */
export function CopyBlock({ text, label }: { text: string; label: string }) {
  const block = useRef<HTMLPreElement>(null);
  const [outcome, setOutcome] = useState<string>();
  useEffect(() => setOutcome(undefined), [text]);

  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("Copied");
    } catch {
      // Browsers give the clipboard only to pages that came over HTTPS or from loopback.
      if (block.current) getSelection()?.selectAllChildren(block.current);
      setOutcome("Press Ctrl+C");
    }
  }

  return (
    <div class="copy">
      <div class="copy-head">
        <span class="muted">{label}</span>
        <button
          type="button"
          class="quiet"
          aria-live="polite"
          onClick={() => void copy()}
          onBlur={() => setOutcome(undefined)}
        >
          {outcome ?? "Copy"}
        </button>
      </div>
      <pre ref={block}>{text}</pre>
    </div>
  );
}
