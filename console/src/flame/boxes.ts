// Where the frames of a zoomed flame graph go, in CSS pixels. Pure.
import { lineage, NONE, type Flame } from "./flame";

export const ROW_HEIGHT = 20;
const NARROWEST = 0.75;

export interface Box {
  node: number;
  left: number;
  right: number;
  /** Set if the box stands for siblings too narrow to draw: the nodes from `node` up to this one. */
  crowdEnd: number;
}

/** Where `node` is when `zoomed` fills `width`. It may be outside. */
export function spanOf(flame: Flame, zoomed: number, width: number, node: number): [number, number] {
  const scale = width / (flame.width[zoomed] || 1);
  const left = (flame.start[node]! - flame.start[zoomed]!) * scale;
  return [Math.max(0, left), Math.min(width, left + flame.width[node]! * scale)];
}

/** The boxes of each row. The time that it takes follows what shows, not the size of the tree. */
export function rowsOf(flame: Flame, zoomed: number, width: number): Box[][] {
  const rows = lineage(flame, zoomed).map((node) => [{ node, left: 0, right: width, crowdEnd: NONE }]);
  const scale = width / (flame.width[zoomed] || 1);
  const origin = flame.start[zoomed]!;
  for (let node = zoomed + 1; node < flame.end[zoomed]!; ) {
    const left = (flame.start[node]! - origin) * scale;
    const right = left + flame.width[node]! * scale;
    const row = (rows[flame.depth[node]!] ??= []);
    if (right - left >= NARROWEST) {
      row.push({ node, left, right, crowdEnd: NONE });
      node++;
      continue;
    }
    // Left blank, their weight would look like their parent's own.
    const last = row.at(-1);
    const crowdEnd = flame.end[node]!;
    if (last?.crowdEnd === node) {
      last.right = right;
      last.crowdEnd = crowdEnd;
    } else {
      row.push({ node, left, right, crowdEnd });
    }
    node = crowdEnd;
  }
  return rows;
}

/** The narrow siblings that `box` stands for, and none if it is one frame's. */
export function membersOf(flame: Flame, box: Box): number[] {
  const members = [];
  for (let node = box.node; node < box.crowdEnd; node = flame.end[node]!) {
    if (flame.width[node]! > 0) members.push(node);
  }
  return members;
}

/** The node that is drawn at a point, if any. */
export function nodeUnder(flame: Flame, zoomed: number, rows: Box[][], x: number, y: number): number {
  const row = rows[Math.floor(y / ROW_HEIGHT)];
  const box = row?.find(({ left, right }) => left <= x && x < right);
  if (!box) return NONE;
  if (box.crowdEnd === NONE) return box.node;
  const weight = flame.start[zoomed]! + (x / rows[0]![0]!.right) * flame.width[zoomed]!;
  return membersOf(flame, box).find((node) => weight < flame.start[node]! + flame.width[node]!) ?? NONE;
}
