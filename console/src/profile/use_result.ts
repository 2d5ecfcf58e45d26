// Loads the tree and the table of a view, or the comparison that stands for both.
import { useMemo } from "preact/hooks";
import { get } from "../api/client";
import type { DiffAnswer, TopAnswer, TreeAnswer } from "../api/profile_types";
import { sessionPath } from "../api/sessions";
import { toFlame } from "../flame/flame";
import { getTree, withDetail } from "./detail";
import { type Revision, useAnswer } from "./use_answer";
import { diffParams, topParams, treeParams, type View } from "./view";

export type Result = { tree: TreeAnswer; top: TopAnswer } | { diff: DiffAnswer };

async function getResult(id: string, view: View, signal: AbortSignal): Promise<Result> {
  if (view.base !== "") {
    return { diff: await get<DiffAnswer>(`${sessionPath(id)}/diff`, diffParams(view), signal) };
  }
  const [tree, top] = await Promise.all([
    getTree(id, view, signal),
    get<TopAnswer>(`${sessionPath(id)}/top`, topParams(view), signal),
  ]);
  return { tree, top };
}

export function useResult(id: string, view: View, revision: Revision) {
  const question = JSON.stringify(view.base === "" ? [treeParams(view), view.nodes] : diffParams(view));
  const whole = useAnswer((signal) => getResult(id, view, signal), question, revision);
  const result = whole.data;

  const tree = result && "tree" in result && !whole.stale ? result.tree : undefined;
  const detail = useAnswer(
    async (signal) => tree && { question, tree: await withDetail(id, view, tree, signal) },
    [question, view.zoom],
    { id: tree, pauseMs: 0 },
  );
  // Until the next detail has come the last stays, so that the zoom does not jump out and back.
  const detailed = tree && !detail.error && detail.data?.question === question ? detail.data.tree : undefined;
  const drawn = detailed ?? (result && ("tree" in result ? result.tree : result.diff));
  const flame = useMemo(() => drawn && toFlame(drawn), [drawn]);
  return { whole, detail, flame };
}
