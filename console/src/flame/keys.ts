// Where a key moves the focus in a flame graph. Pure.
import { childrenOf, heaviest, NONE, ROOT, type Flame } from "./flame";
import type { Matches } from "./search";

/** Whether `node` is `top` or under it. */
export function isWithin(flame: Flame, top: number, node: number): boolean {
  return top <= node && node < flame.end[top]!;
}

function nextIn(flame: Flame, zoomed: number, from: number, step: 1 | -1, accepts: (node: number) => boolean) {
  for (let node = from + step; isWithin(flame, zoomed, node); node += step) {
    if (flame.width[node]! > 0 && accepts(node)) return node;
  }
  return NONE;
}

/** `from` if there is nowhere to go, and undefined for a key that does not move. */
export function moveFocus(
  flame: Flame, zoomed: number, matches: Matches | undefined, from: number, key: string,
): number | undefined {
  const orStay = (node: number) => (node === NONE ? from : node);
  switch (key) {
    case "ArrowUp":
      return orStay(flame.parent[from]!);
    case "ArrowDown": {
      const shown = childrenOf(flame, from).filter(
        (child) => isWithin(flame, zoomed, child) || isWithin(flame, child, zoomed),
      );
      const leading = shown.filter((child) => matches?.within[child]);
      return orStay(heaviest(flame, leading.length > 0 ? leading : shown));
    }
    case "ArrowLeft":
    case "ArrowRight": {
      const inRow = (node: number) => flame.depth[node] === flame.depth[from];
      return orStay(nextIn(flame, zoomed, from, key === "ArrowLeft" ? -1 : 1, inRow));
    }
    case "n": {
      const isMatch = (node: number) => node !== ROOT && !!matches?.functions[flame.func[node]!];
      const next = nextIn(flame, zoomed, from, 1, isMatch);
      return orStay(next === NONE ? nextIn(flame, zoomed, zoomed - 1, 1, isMatch) : next);
    }
    default:
      return undefined;
  }
}
