// Explains the `[other]` under the zoom: what it may hide, and how to get that from the agents.
import { post } from "../api/client";
import { type Session, sessionPath } from "../api/sessions";
import { childrenOf, type Flame, kindOf, nameOf, nodeAt, ROOT } from "../flame/flame";
import { formatPercent, formatWeight } from "../format";
import { countOf } from "../pages/session_text";
import { ActionError, useAction } from "../pages/use_action";
import { setParams } from "../route";
import { useCan } from "../ui/role";
import { formatCallSite, functionsOf } from "./call_site";
import { mayBeLimited } from "./detail";
import { Panel } from "./panel";
import { countWindows, type Followed, type Refinement } from "./use_session";
import type { View } from "./view";

const MAX_UPLOAD_NODES = 1_048_576;
const MAX_SHOWN_NODES = 500_000;
/** By how much a limit that left an [other] is raised. */
const GROWTH = 8;
const MAX_LISTED_RUNS = 5;

function whyNotRefinable(session: Session, view: View, canOperate: boolean): string | undefined {
  if (view.base !== "") return "Stop comparing to refine this session.";
  if (session.import) {
    return "An imported file has no agent to refine from. If it was cut, import it again whole.";
  }
  if (view.invert) {
    return "Agents refine a path from the root, which an inverted tree does not show. Turn off Invert, and pick an [other] there.";
  }
  if (view.hide !== "") return "Agents refine a whole path from the root. Clear Hide under Stacks first.";
  if (functionsOf(view, view.zoom).length === 0) {
    return "Agents refine under a function, and this is above them all. To have them send more, record again with more upload nodes.";
  }
  return canOperate ? undefined : "The agents may still have the detail. It takes an operator to ask them for it.";
}

function Bounds({ flame, parent, other }: { flame: Flame; parent: number; other: number }) {
  const weight = (value: number) => formatWeight(value, flame.unit);
  const hidden = flame.total[other]!;
  const range = (node: number) => {
    const [low, high] = [flame.total[node]!, flame.upper[node]!];
    return low === high ? `exactly ${weight(low)}` : `from ${weight(low)} to ${weight(high)}`;
  };
  const slack = childrenOf(flame, parent).reduce(
    (most, child) => (child === other ? most : Math.max(most, flame.upper[child]! - flame.total[child]!)),
    0,
  );
  return (
    <>
      <p>
        <strong>{weight(hidden)}</strong>, {formatPercent(hidden / flame.total[ROOT]!)} of all, is in stacks that were each too light to keep.
      </p>
      <dl class="profile-bounds" aria-label="Bounds">
        <dt>The frame above</dt>
        <dd>{range(parent)}</dd>
        <dt>A frame hidden here</dt>
        <dd>at most {weight(hidden + flame.upper[parent]! - flame.total[parent]!)}</dd>
        <dt>A frame beside it</dt>
        <dd>{slack === 0 ? "exactly as drawn" : `up to ${weight(slack)} more than drawn`}</dd>
      </dl>
    </>
  );
}

function whyCutFromDiff(flame: Flame, view: View): string {
  const limit = `were too light for the limit of ${countOf(view.nodes, "frame")}`;
  if (flame.base?.exact) return `Stacks that ${limit}. The table is not affected.`;
  const orLimit = mayBeLimited(flame.size, view) ? `, or that ${limit}` : "";
  return `Stacks that either side cut${orLimit}, so their change is not known one by one.`;
}

function Progress({ refinement: { runs, ended, complete } }: { refinement: Refinement }) {
  const [refined, total] = [countWindows(runs, "refined"), countWindows(runs, "total")];
  const lacking = runs.filter((run) => !run.complete);
  return (
    <div role="status">
      <p>
        {ended ? "Refined" : "Refining:"} {refined} of {countOf(total, "window")}.
        {ended && !complete && " The rest stays as it was."}
      </p>
      {!ended && <progress aria-label="Refinement" max={total} value={refined} />}
      {lacking.slice(0, MAX_LISTED_RUNS).map(({ agent, agent_id: id, state, reason }) => (
        <p key={id} class="muted">
          {agent}: {reason || state}
        </p>
      ))}
      {lacking.length > MAX_LISTED_RUNS && <p class="muted">And {lacking.length - MAX_LISTED_RUNS} more.</p>}
    </div>
  );
}

/** For what zooming cannot fetch, such as an [other] under the root. */
function MoreNodes({ flame, view }: { flame: Flame; view: View }) {
  if (view.nodes >= MAX_SHOWN_NODES || !mayBeLimited(flame.size, view)) return null;
  const raise = () => {
    setParams({ nodes: String(Math.min(view.nodes * GROWTH, MAX_SHOWN_NODES)) });
  };
  return (
    <p class="profile-offer">
      <button type="button" onClick={raise}>
        Load more frames
      </button>
      <span class="muted">The controller may have more than the {countOf(view.nodes, "frame")} fetched at once.</span>
    </p>
  );
}

interface OtherPanelProps {
  followed: Followed;
  view: View;
  flame: Flame;
  reload: () => void;
}

export function OtherPanel({ followed: { session, refinements }, view, flame, reload }: OtherPanelProps) {
  const refusal = whyNotRefinable(session, view, useCan("operator"));
  const asking = useAction();
  const parent = nodeAt(flame, view.zoom);
  if (flame.depth[parent] !== view.zoom.length) return null;
  const other = childrenOf(flame, parent).find((child) => kindOf(flame, child) === "other");
  const callSite = formatCallSite(functionsOf(view, view.zoom));
  const [last] = refinements
    .filter((refinement) => refinement.call_site === callSite)
    .sort((a, b) => b.upload_nodes - a.upload_nodes);
  const canGrow = !last || (last.ended && last.upload_nodes < MAX_UPLOAD_NODES);
  const refine = () => {
    const size = last && { upload_nodes: Math.min(last.upload_nodes * GROWTH, MAX_UPLOAD_NODES) };
    asking.run(async () => {
      await post(`${sessionPath(session.id)}/refine`, { call_site: callSite, ...size });
      reload();
    });
  };
  return (
    <Panel label="Hidden detail" title={`[other] under ${nameOf(flame, parent)}`} param="other">
      {other === undefined && <p>The graph now shows every frame directly under this one.</p>}
      {other !== undefined &&
        (flame.base ? <p>{whyCutFromDiff(flame, view)}</p> : <Bounds flame={flame} parent={parent} other={other} />)}
      {last && <Progress refinement={last} />}
      {other !== undefined && refusal !== undefined && !flame.base?.exact && <p class="muted">{refusal}</p>}
      {other !== undefined && refusal === undefined && canGrow && (
        <p class="profile-offer">
          <button type="button" class="primary" disabled={asking.busy} onClick={refine}>
            {last ? "Refine further" : "Refine from agents"}
          </button>{" "}
          <span class="muted">They send it from their spools. Nothing is sampled again.</span>
        </p>
      )}
      {other !== undefined && <MoreNodes flame={flame} view={view} />}
      <ActionError action={asking} failed="The agents were not asked" />
    </Panel>
  );
}
