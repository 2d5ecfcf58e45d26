import type { Flame, NodeInfo } from "./flame";

export type ColorBy = "module" | "kind";

export interface FlameGraphProps {
  flame: Flame;
  /** Function names from the root. If the tree lacks the end of it, the zoom stops short. */
  zoom: string[];
  onZoom: (path: string[]) => void;
  search: string;
  colorBy: ColorBy;
  /** The share of the whole profile that the search matches, from 0 to 1; 0 with no search. */
  onMatched?: (share: number) => void;
  /** A frame was clicked, or Enter was pressed on it. */
  onSelect?: (node: NodeInfo) => void;
}

export function FlameGraph({ flame }: FlameGraphProps) {
  return <div class="flame">{flame.size}</div>;
}
