// The keys that work on every page, and the dialog that lists all keys.
import { useEffect, useRef } from "preact/hooks";
import "./keyboard.css";
import { navigate } from "../route";
import { toggleTheme } from "./theme";

const AFTER_G: Record<string, string> = { f: "/fleet", s: "/sessions", n: "/new" };
const SEQUENCE_MS = 1500;

const HELP: Record<string, [keys: string[], action: string][]> = {
  Everywhere: [
    [["/"], "Search or filter"],
    [["g", "f"], "Go to the fleet"],
    [["g", "s"], "Go to the sessions"],
    [["g", "n"], "Go to a new session"],
    [["t"], "Switch between light and dark"],
    [["?"], "Show these keys"],
  ],
  "In a flame graph": [
    [["↑", "↓", "←", "→"], "Move between frames"],
    [["n"], "Move to the next match"],
    [["Enter"], "Zoom to the frame"],
    [["Esc"], "Zoom out"],
  ],
  "On a timeline": [
    [["←", "→"], "Move the range; with Shift, extend it"],
    [["Esc"], "Clear the range"],
  ],
};

function isForText(event: KeyboardEvent): boolean {
  const typing =
    event.target instanceof Element && event.target.closest("input, select, textarea, dialog");
  return Boolean(typing) || event.ctrlKey || event.metaKey || event.altKey;
}

export function Keyboard() {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    let sequenceEnds = 0;
    function onKey(event: KeyboardEvent) {
      if (event.defaultPrevented || isForText(event)) return;
      const destination = event.timeStamp < sequenceEnds ? AFTER_G[event.key] : undefined;
      sequenceEnds = event.key === "g" ? event.timeStamp + SEQUENCE_MS : 0;
      if (destination) navigate(destination);
      else if (event.key === "/")
        document.querySelector<HTMLElement>("main input[type=search]")?.focus();
      else if (event.key === "t") toggleTheme();
      else if (event.key === "?") dialog.current?.showModal();
      else return;
      event.preventDefault();
    }
    window.addEventListener("keydown", onKey);
    return () => window.removeEventListener("keydown", onKey);
  }, []);

  return (
    <>
      <button
        type="button"
        class="quiet keys-button"
        aria-label="Keyboard help"
        title="Keyboard help"
        onClick={() => dialog.current?.showModal()}
      >
        ?
      </button>
      <dialog ref={dialog} class="keys" aria-label="Keyboard">
        <form method="dialog" class="toolbar">
          <h2>Keyboard</h2>
          <button>Close</button>
        </form>
        {Object.entries(HELP).map(([where, rows]) => (
          <section key={where}>
            <h3 class="muted">{where}</h3>
            {rows.map(([keys, action]) => (
              <p key={action}>
                <span>{action}</span>
                {keys.map((key) => (
                  <kbd key={key}>{key}</kbd>
                ))}
              </p>
            ))}
          </section>
        ))}
      </dialog>
    </>
  );
}
