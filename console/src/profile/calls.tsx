// The callers and callees of the picked function.
import { get } from "../api/client";
import type { CallRow, TopAnswer } from "../api/profile_types";
import { sessionPath } from "../api/sessions";
import { formatWeight } from "../format";
import { setParams } from "../route";
import { Failure, Loading } from "../ui/states";
import { Panel } from "./panel";
import { type Revision, useAnswer } from "./use_answer";
import { sampleParams, type View } from "./view";
import { WeightRows } from "./weight_rows";

const NOT_A_FUNCTION = "This stands for stacks that were too light to keep. Click one in the graph for its bounds.";

export function pickFunction(name: string) {
  setParams({ function: name });
}

function rowOf({ name, kind, total }: CallRow) {
  const pick = () => {
    pickFunction(name);
  };
  return { name, total, pick: kind === "other" ? undefined : pick };
}

function CallTables({ top: { function: calls, unit }, note }: { top: TopAnswer; note: string }) {
  if (!calls) return null;
  return (
    <>
      <p class="muted">
        {formatWeight(calls.total, unit)} in total, {formatWeight(calls.self, unit)} of it in the function
        itself. Shares are of that total.{note}
        {!calls.exact && ` The tree was cut, so each row may be short by up to ${formatWeight(calls.uncertainty, unit)}.`}
      </p>
      <WeightRows title="Callers" rows={calls.callers.map(rowOf)} whole={calls.total} unit={unit} />
      <WeightRows title="Callees" rows={calls.callees.map(rowOf)} whole={calls.total} unit={unit} />
    </>
  );
}

export function Calls({ id, view, revision }: { id: string; view: View; revision: Revision }) {
  const params = { ...sampleParams(view), function: view.picked };
  const { data, stale, error, reload } = useAnswer(
    (signal) => get<TopAnswer>(`${sessionPath(id)}/top`, params, signal),
    params,
    revision,
  );
  const note = view.base === "" ? "" : " These are of this session alone.";
  return (
    <Panel label="Callers and callees" title={(!stale && data?.function?.name) || view.picked} param="function">
      {error && (view.picked === "[other]" ? <p>{NOT_A_FUNCTION}</p> : <Failure error={error} retry={reload} />)}
      {!error && (data && !stale ? <CallTables top={data} note={note} /> : <Loading />)}
    </Panel>
  );
}
