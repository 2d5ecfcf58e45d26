// One profile with no controller: it shows the answers that it was given, and computes no others.
import { useEffect, useMemo, useRef } from "preact/hooks";
import type { TopAnswer, TreeAnswer } from "../api/profile_types";
import { toFlame } from "../flame/flame";
import { FlameGraph } from "../flame/flame_graph";
import { exactSearch } from "../flame/search";
import { formatWeight } from "../format";
import { setParams, useRoute } from "../route";
import { QualityStrip } from "../table/quality_strip";
import { TopTable } from "../table/top_table";
import { toggleTheme } from "../ui/theme";
import "./viewer.css";

export interface Embedded {
  title: string;
  /** Whether to start with `inverted`. */
  invert: boolean;
  tree: TreeAnswer;
  inverted: TreeAnswer;
  top: TopAnswer;
}

function parseZoom(text: string | null): string[] {
  try {
    const path: unknown = JSON.parse(text ?? "[]");
    return Array.isArray(path) ? path.map(String) : [];
  } catch {
    return [];
  }
}

/** Gives the ref of an input that the key "/" moves to. */
function useSlashKey() {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== "/" || event.target === input.current) return;
      event.preventDefault();
      input.current?.select();
    };
    window.addEventListener("keydown", onKey);
    return () => window.removeEventListener("keydown", onKey);
  }, []);
  return input;
}

export function Viewer({ title, invert: startInverted, tree, inverted, top }: Embedded) {
  const { params } = useRoute();
  const search = params.get("search") ?? "";
  const invert = (params.get("invert") ?? String(startInverted)) === "true";
  const colorBy = params.get("color") === "kind" ? "kind" : "module";
  const sort = params.get("sort") ?? "self";
  const shown = invert ? inverted : tree;
  const flame = useMemo(() => toFlame(shown), [shown]);
  const searchBox = useSlashKey();
  // A zoom leaves the table alone.
  const table = useMemo(
    () => (
      <TopTable
        top={top}
        search={search}
        sort={sort}
        onSort={(next) => setParams({ sort: next }, { replace: true })}
        onPick={(name) => setParams({ search: exactSearch(name) === search ? "" : exactSearch(name) })}
      />
    ),
    [top, search, sort],
  );
  return (
    <main class="viewer">
      <header class="toolbar">
        <h1>
          {title}{" "}
          <small class="muted">
            {tree.value}: {formatWeight(tree.total, tree.unit)}
          </small>
        </h1>
        <input
          ref={searchBox}
          type="search"
          aria-label="Search functions"
          placeholder="Search by text or regex ( / )"
          spellcheck={false}
          value={search}
          onInput={(event) => setParams({ search: event.currentTarget.value }, { replace: true })}
        />
        <label title="Put the innermost functions at the top, with their callers below">
          <input
            type="checkbox"
            checked={invert}
            onChange={() => setParams({ invert: String(!invert), zoom: undefined })}
          />
          Invert
        </label>
        <select
          aria-label="Colour"
          value={colorBy}
          onChange={(event) => setParams({ color: event.currentTarget.value }, { replace: true })}
        >
          <option value="module">Colour by binary</option>
          <option value="kind">Colour by kind</option>
        </select>
        <button type="button" title="Switch between light and dark" onClick={toggleTheme}>
          Theme
        </button>
      </header>
      <QualityStrip quality={shown.quality} total={shown.total} unit={shown.unit} exact={shown.exact} />
      {tree.total === 0 ? (
        <p class="card">This profile has no weight to show. Record for longer, or write it with fewer filters.</p>
      ) : (
        <>
          <div class="card">
            <FlameGraph
              flame={flame}
              zoom={parseZoom(params.get("zoom"))}
              onZoom={(path) => setParams({ zoom: path.length > 0 ? JSON.stringify(path) : undefined })}
              search={search}
              colorBy={colorBy}
              inverted={invert}
            />
          </div>
          {table}
        </>
      )}
    </main>
  );
}
