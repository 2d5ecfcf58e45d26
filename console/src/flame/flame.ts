// A call tree laid out for drawing, and the questions that are asked of it. Pure.
import type { DiffAnswer, FrameKind, TreeAnswer } from "../api/profile_types";

export const ROOT = 0;
export const NONE = -1;

type Column = readonly number[];

/** Nodes are in preorder, so the subtree of `n` is the nodes from `n` up to `end[n]`. */
export interface Flame {
  readonly unit: string;
  readonly size: number;
  readonly parent: Column;
  readonly func: Column;
  readonly self: Column;
  readonly total: Column;
  readonly upper: Column;
  /** What a node is drawn by: its total, or in a diff both sides' sum, so that what is gone shows. */
  readonly width: Column;
  readonly start: Float64Array;
  readonly depth: Int32Array;
  readonly end: Int32Array;
  readonly names: readonly string[];
  readonly kinds: readonly FrameKind[];
  /** A diff has none. */
  readonly sources?: Pick<TreeAnswer, "functions" | "modules" | "files">;
  /** The other side of a diff, in the new side's scale. Unless `exact`, both sides' weights are lower bounds. */
  readonly base?: { self: Column; total: Column; normalized: boolean; exact: boolean };
}

export interface NodeInfo {
  /** Function names from the root, which itself has the empty path. */
  path: string[];
  name: string;
  kind: FrameKind;
  self: number;
  total: number;
  upper: number;
  module: string;
  file: string;
  line: number;
}

function layOut(parent: Column, width: Column): Pick<Flame, "size" | "start" | "depth" | "end"> {
  const size = parent.length;
  const start = new Float64Array(size);
  const taken = new Float64Array(size);
  const depth = new Int32Array(size);
  const end = new Int32Array(size);
  for (let node = 1; node < size; node++) {
    const above = parent[node]!;
    depth[node] = depth[above]! + 1;
    start[node] = start[above]! + taken[above]!;
    taken[above] = taken[above]! + width[node]!;
  }
  for (let node = size - 1; node > ROOT; node--) {
    end[node] ||= node + 1;
    end[parent[node]!] ||= end[node]!;
  }
  end[ROOT] = size;
  return { size, start, depth, end };
}

export function toFlame(answer: TreeAnswer | DiffAnswer): Flame {
  const { functions, nodes } = "tree" in answer ? answer.tree : answer;
  const shape = {
    unit: answer.unit,
    parent: nodes.parent,
    func: nodes.function,
    names: functions.name,
    kinds: functions.kind,
  };
  if (!("tree" in answer)) {
    const { self, total, upper } = answer.nodes;
    const layout = layOut(nodes.parent, total);
    return { ...shape, ...layout, self, total, upper, width: total, sources: answer };
  }
  const { base_self, base_total, new_self, new_total } = answer.tree.nodes;
  const width = new_total.map((weight, node) => weight + base_total[node]!);
  // The answer's `exact` is of its table, which can be exact where a side's tree was cut.
  const exact = answer.exact && answer.base.quality.truncated === 0 && answer.new.quality.truncated === 0;
  return {
    ...shape,
    ...layOut(nodes.parent, width),
    self: new_self,
    total: new_total,
    upper: new_total,
    width,
    base: { self: base_self, total: base_total, normalized: answer.mode === "normalized", exact },
  };
}

export function nameOf(flame: Flame, node: number): string {
  return node === ROOT ? "all" : flame.names[flame.func[node]!]!;
}

export function kindOf(flame: Flame, node: number): FrameKind {
  return node === ROOT ? "root" : flame.kinds[flame.func[node]!]!;
}

export function isMarker(kind: FrameKind): boolean {
  return kind === "other" || kind === "incomplete";
}

/** From the root down to `node`, with both. */
export function lineage(flame: Flame, node: number): number[] {
  const nodes = [];
  for (let at = node; at !== NONE; at = flame.parent[at]!) nodes.push(at);
  return nodes.reverse();
}

export function pathOf(flame: Flame, node: number): string[] {
  return lineage(flame, node)
    .slice(1)
    .map((at) => nameOf(flame, at));
}

/** The children that have weight, from left to right. */
export function childrenOf(flame: Flame, node: number): number[] {
  const children = [];
  for (let child = node + 1; child < flame.end[node]!; child = flame.end[child]!) {
    if (flame.width[child]! > 0) children.push(child);
  }
  return children;
}

/** The node at `path`, or its deepest ancestor that the tree has. */
export function nodeAt(flame: Flame, path: readonly string[]): number {
  // Siblings of different kinds may share a name, so each step keeps all that match.
  let found = [ROOT];
  for (const name of path) {
    const next = found.flatMap((node) =>
      childrenOf(flame, node).filter((child) => nameOf(flame, child) === name),
    );
    if (next.length === 0) break;
    found = next;
  }
  return heaviest(flame, found);
}

/** NONE if there are no nodes. */
export function heaviest(flame: Flame, nodes: readonly number[]): number {
  return nodes.reduce((best, n) => (best === NONE || flame.width[n]! > flame.width[best]! ? n : best), NONE);
}

export function infoOf(flame: Flame, node: number): NodeInfo {
  const row = flame.func[node]!;
  const { sources } = flame;
  return {
    path: pathOf(flame, node),
    name: nameOf(flame, node),
    kind: kindOf(flame, node),
    self: flame.self[node]!,
    total: flame.total[node]!,
    upper: flame.upper[node]!,
    module: sources?.modules[sources.functions.module[row] ?? 0] ?? "",
    file: sources?.files[sources.functions.file[row] ?? 0] ?? "",
    line: sources?.functions.line[row] ?? 0,
  };
}
