// The controls for how samples are drawn: search, direction, colour and value.
import { useEffect, useRef } from "preact/hooks";
import { setParams } from "../route";
import type { LabelsAnswer } from "./labels";
import { NO_ZOOM, type View } from "./view";

function Search({ search }: { search: string }) {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent) => {
      const typing = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), textarea");
      if (event.key !== "/" || typing || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      input.current?.focus();
      input.current?.select();
    };
    addEventListener("keydown", focusOnSlash);
    return () => {
      removeEventListener("keydown", focusOnSlash);
    };
  }, []);
  return (
    <input
      ref={input}
      type="search"
      class="profile-search"
      aria-label="Search functions"
      aria-keyshortcuts="/"
      placeholder="Search functions ( / )"
      spellcheck={false}
      value={search}
      onInput={(event) => {
        setParams({ search: event.currentTarget.value || undefined }, { replace: true });
      }}
    />
  );
}

interface GraphControlsProps {
  view: View;
  labels: LabelsAnswer | undefined;
  /** The function that is zoomed, if any. */
  zoomed?: string | undefined;
}

export function GraphControls({ view, labels, zoomed }: GraphControlsProps) {
  return (
    <div class="profile-controls">
      <Search search={view.search} />
      <label title="Starts from the innermost functions, with their callers beneath">
        <input
          type="checkbox"
          checked={view.invert}
          onChange={(event) => {
            setParams({ invert: event.currentTarget.checked ? "true" : undefined, ...NO_ZOOM });
          }}
        />{" "}
        Invert
      </label>
      {view.base === "" && (
        <select
          aria-label="Colour"
          value={view.color}
          onChange={(event) => {
            setParams({ color: event.currentTarget.value === "kind" ? "kind" : undefined });
          }}
        >
          <option value="module">Colour by binary</option>
          <option value="kind">Colour by kind</option>
        </select>
      )}
      {labels && (labels.values.length > 1 || view.value !== "") && (
        <select
          aria-label="Value"
          value={view.value || labels.default}
          onChange={({ currentTarget: { value } }) => {
            setParams({ value: value === labels.default ? undefined : value });
          }}
        >
          {labels.values.map(({ name }) => (
            <option key={name} value={name}>
              Value: {name}
            </option>
          ))}
        </select>
      )}
      <button
        type="button"
        disabled={zoomed === undefined}
        title={zoomed === undefined ? "Zoom into a function first" : `List the callers and callees of ${zoomed}`}
        onClick={() => {
          setParams({ function: zoomed });
        }}
      >
        Calls
      </button>
    </div>
  );
}
