// Fetches what the limit on nodes left out of the part of the tree that is zoomed.
import { get } from "../api/client";
import type { TreeAnswer } from "../api/profile_types";
import { sessionPath } from "../api/sessions";
import { type Flame, kindOf, nodeAt, toFlame } from "../flame/flame";
import { focusOn, narrowTo } from "./call_site";
import { graft } from "./graft";
import { type Params, treeParams, type View } from "./view";

/** A link may point into detail that takes several steps to reach. */
const MAX_STEPS = 8;

export function getTree(id: string, view: View, signal: AbortSignal, narrowing: Params = {}) {
  const params = { ...treeParams(view), max_nodes: String(view.nodes), ...narrowing };
  return get<TreeAnswer>(`${sessionPath(id)}/tree`, params, signal);
}

/** A cut ends near its limit, so the [other]s of a much smaller tree were there before it. */
export function mayBeLimited(nodes: number, view: View): boolean {
  return nodes >= view.nodes / 2;
}

function hasOther(flame: Flame, first: number): boolean {
  for (let node = first + 1; node < flame.end[first]!; node++) {
    if (kindOf(flame, node) === "other") return true;
  }
  return false;
}

/** Gives `tree` itself if the controller has no more of the zoom. */
export async function withDetail(id: string, view: View, tree: TreeAnswer, signal: AbortSignal) {
  if (!mayBeLimited(tree.nodes.parent.length, view)) return tree;
  let reached = 0;
  for (let step = 0; step < MAX_STEPS && reached < view.zoom.length; step++) {
    const flame = toFlame(tree);
    const first = nodeAt(flame, view.zoom);
    const depth = flame.depth[first]!;
    if (depth <= reached || !hasOther(flame, first)) break;
    reached = depth;

    const path = view.zoom.slice(0, depth);
    const narrowing = { ...narrowTo(view, path).params, ...focusOn(view, path) };
    const detail = await getTree(id, view, signal, narrowing);
    const detailed = toFlame(detail);
    const twin = nodeAt(detailed, path);
    const old = { first, end: flame.end[first]! };
    const fresh = { first: twin, end: detailed.end[twin]! };
    // Weights differ if a window came in between, and then the whole tree is fetched again.
    const fits = detailed.depth[twin] === depth && detailed.total[twin] === flame.total[first];
    if (!fits || fresh.end - fresh.first < old.end - old.first) break;
    tree = graft(tree, old, detail, fresh);
  }
  return tree;
}
