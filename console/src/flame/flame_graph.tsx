// The flame graph, with its breadcrumb, legend, tooltip and keys. Its owner holds the zoom.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { nodeUnder, ROW_HEIGHT, rowsOf, spanOf } from "./boxes";
import { Breadcrumb } from "./breadcrumb";
import { coloringOf, type ColorBy, type LegendEntry } from "./colors";
import { adviceOn, factsOf, sentenceOf } from "./describe";
import { infoOf, nameOf, nodeAt, NONE, pathOf, ROOT, type Flame, type NodeInfo } from "./flame";
import { isWithin, moveFocus } from "./keys";
import { describeMatches, findMatches } from "./search";
import { Tooltip } from "./tooltip";
import { useCanvas, useWidth } from "./use_canvas";
import "./flame_graph.css";

export type { ColorBy };

export interface FlameGraphProps {
  flame: Flame;
  /** Function names from the root. If the tree lacks the end of it, the zoom stops short. */
  zoom: string[];
  onZoom: (path: string[]) => void;
  search: string;
  colorBy: ColorBy;
  /** Whether a frame's children are its callers. */
  inverted?: boolean | undefined;
  /** The share of the whole profile that the search matches, from 0 to 1; 0 with no search. */
  onMatched?: ((share: number) => void) | undefined;
  /** A frame was clicked, or Enter was pressed on it. */
  onSelect?: ((node: NodeInfo) => void) | undefined;
}

// The most of the view that a zoomed frame's ancestors take.
const ANCESTORS_SHARE = 0.35;
const HINT = "Click to zoom. Arrow keys move, Enter zooms, Escape resets, and n finds the next match.";

function Legend({ entries }: { entries: LegendEntry[] }) {
  return (
    <ul class="flame-legend" aria-label="Colours">
      {entries.map(({ ink, text }) => (
        <li key={`${ink} ${text}`}>
          <span class={`flame-swatch ${ink}`} style={{ backgroundColor: `var(--flame-${ink})` }} />
          {text}
        </li>
      ))}
    </ul>
  );
}

/** The focused node, which keeps its path when the data changes, and stays inside the zoom. */
function useFocus(flame: Flame, zoomed: number): [number, (node: number) => void] {
  const [held, hold] = useState<{ flame: Flame; node: number }>();
  const node = useMemo(() => {
    if (!held) return NONE;
    return held.flame === flame ? held.node : nodeAt(flame, pathOf(held.flame, held.node));
  }, [held, flame]);
  const shown = node === NONE || isWithin(flame, zoomed, node) || isWithin(flame, node, zoomed);
  return [shown ? node : zoomed, (next) => hold({ flame, node: next })];
}

/** Scrolls just far enough for the rows from `first` to `last` to show. */
function reveal(view: HTMLElement, first: number, last: number): void {
  const least = (last + 1) * ROW_HEIGHT - view.clientHeight;
  view.scrollTop = Math.min(Math.max(view.scrollTop, least), first * ROW_HEIGHT);
}

export function FlameGraph(props: FlameGraphProps) {
  const { flame, zoom, onZoom, search, colorBy, inverted = false, onMatched, onSelect } = props;
  const view = useRef<HTMLDivElement>(null);
  const width = useWidth(view);
  const zoomKey = JSON.stringify(zoom);
  const zoomed = useMemo(() => nodeAt(flame, JSON.parse(zoomKey) as string[]), [flame, zoomKey]);
  const whole = useMemo(() => rowsOf(flame, ROOT, width), [flame, width]);
  const matches = useMemo(() => findMatches(flame, search), [flame, search]);
  const coloring = useMemo(() => coloringOf(flame, colorBy), [flame, colorBy]);
  const rows = useMemo(
    () => (zoomed === ROOT ? whole : rowsOf(flame, zoomed, width)),
    [flame, zoomed, width, whole],
  );
  const scene = useMemo(
    () => ({ flame, rows, zoomed, coloring, matches }),
    [flame, rows, zoomed, coloring, matches],
  );
  const [focused, setFocused] = useFocus(flame, zoomed);
  const [pointer, setPointer] = useState<{ x: number; y: number; clientX: number; clientY: number }>();

  const zoomDepth = flame.depth[zoomed]!;
  const measured = width > 0;
  useLayoutEffect(() => {
    const ancestors = Math.floor((view.current!.clientHeight * ANCESTORS_SHARE) / ROW_HEIGHT);
    view.current!.scrollTop = (zoomDepth - ancestors) * ROW_HEIGHT;
  }, [zoomKey, zoomDepth, measured]);
  const canvas = useCanvas(view, scene, width);

  const share = matches?.share ?? 0;
  useEffect(() => onMatched?.(share), [onMatched, share]);

  const zoomTo = (node: number) => {
    setFocused(node);
    setPointer(undefined);
    view.current!.focus({ preventScroll: true });
    if (node !== zoomed || zoom.length !== zoomDepth) onZoom(pathOf(flame, node));
  };
  const choose = (node: number) => {
    if (node === NONE) return;
    onSelect?.(infoOf(flame, node));
    zoomTo(node);
  };
  const pointOf = ({ clientX, clientY }: MouseEvent) => {
    const { left, top } = view.current!.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top + view.current!.scrollTop, clientX, clientY };
  };
  const under = ({ x, y }: { x: number; y: number }) => nodeUnder(flame, zoomed, rows, x, y);
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const from = focused === NONE ? zoomed : focused;
    const to = moveFocus(flame, zoomed, matches, from, event.key);
    if (to !== undefined) {
      setFocused(to);
      reveal(view.current!, flame.depth[to]!, flame.depth[to]!);
    } else if (event.key === "Enter") {
      choose(from);
    } else if (event.key === "Escape") {
      zoomTo(ROOT);
    } else {
      return;
    }
    event.preventDefault();
  };

  const outline = (node: number, kind: string) => {
    if (node === NONE) return null;
    const [left, right] = spanOf(flame, zoomed, width, node);
    const top = flame.depth[node]! * ROW_HEIGHT;
    const style = { left: `${left}px`, top: `${top}px`, width: `${right - left}px`, height: `${ROW_HEIGHT}px` };
    return <div class={`flame-outline ${kind}`} style={style} />;
  };
  const hovered = pointer ? under(pointer) : NONE;
  const facts = (node: number) => factsOf(flame, zoomed, node, inverted);

  return (
    <div class="flame">
      <div class="flame-bar">
        <Breadcrumb flame={flame} zoomed={zoomed} onPick={zoomTo} />
        <span class="flame-matched" aria-live="polite">
          {matches && describeMatches(matches)}
        </span>
      </div>
      <div
        class={hovered === NONE ? "flame-view" : "flame-view pointing"}
        ref={view}
        role="application"
        aria-label="Flame graph"
        aria-description={HINT}
        tabIndex={0}
        // The page below stays still while the zoom changes.
        style={{ minHeight: `min(var(--flame-height, 70vh), ${whole.length * ROW_HEIGHT}px)` }}
        onKeyDown={onKeyDown}
        onFocus={() => focused === NONE && setFocused(zoomed)}
        onClick={(event) => choose(under(pointOf(event)))}
        onPointerMove={(event) => setPointer(event.pointerType === "touch" ? undefined : pointOf(event))}
        onPointerLeave={() => setPointer(undefined)}
        onScroll={() => setPointer(undefined)}
      >
        <div class="flame-rows" style={{ height: `${rows.length * ROW_HEIGHT}px` }}>
          <canvas ref={canvas} width={0} height={0} />
          {outline(hovered, "hovered")}
          {outline(focused, "focused")}
        </div>
      </div>
      {pointer && hovered !== NONE && (
        <Tooltip
          name={nameOf(flame, hovered)}
          facts={facts(hovered)}
          advice={adviceOn(flame, hovered)}
          x={pointer.clientX}
          y={pointer.clientY}
        />
      )}
      <p class="flame-status" aria-live="polite">
        {focused === NONE ? HINT : sentenceOf(nameOf(flame, focused), facts(focused))}
      </p>
      <div class="flame-foot">
        <Legend entries={coloring.legend} />
        {flame.base && <span>A frame's width is its base and new weights together.</span>}
        {flame.base?.exact === false && <span>A side was cut, so each weight is at least what is shown.</span>}
      </div>
    </div>
  );
}
