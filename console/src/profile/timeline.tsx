// Weight over time, on which a drag or the arrow keys select a range.
import { useEffect, useRef } from "preact/hooks";
import { get } from "../api/client";
import { sessionPath } from "../api/sessions";
import { formatTime, formatWeight } from "../format";
import { setParams } from "../route";
import { Failure } from "../ui/states";
import { type Range, secondsAt, selectedRange, steppedRange, type TimelineAnswer } from "./time_range";
import { clockAt, createPlot, type Plot } from "./timeline_plot";
import { type Revision, useAnswer } from "./use_answer";
import type { View } from "./view";

function clearRange() {
  setParams({ from: undefined, to: undefined });
}

interface ChartProps {
  timeline: TimelineAnswer;
  view: View;
  /** Whether the timeline is that of an earlier view. */
  stale: boolean;
}

function Chart({ timeline: { buckets, unit, snapshot }, view, stale }: ChartProps) {
  const range = selectedRange(buckets, view.from, view.to);
  const select = ({ first, last }: Range, replace = false) => {
    setParams({ from: buckets[first]?.start, to: buckets[last]?.end }, { replace });
  };
  const latestSelect = useRef(select);
  latestSelect.current = select;
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<Plot>();
  useEffect(() => {
    plot.current = createPlot(box.current!, (dragged) => {
      latestSelect.current(dragged);
    });
    return () => plot.current?.destroy();
  }, []);
  useEffect(() => {
    plot.current?.show(buckets, snapshot, range);
  }, [buckets, range?.first, range?.last]);

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Escape") clearRange();
    if ((event.key !== "ArrowLeft" && event.key !== "ArrowRight") || event.altKey || event.metaKey) return;
    event.preventDefault();
    const step = event.key === "ArrowLeft" ? -1 : 1;
    select(steppedRange(range, buckets.length, step, event.shiftKey), range !== undefined);
  };
  const chosen = range ? buckets.slice(range.first, range.last + 1) : buckets;
  const total = chosen.reduce((sum, bucket) => sum + bucket.total, 0);
  // The timeline knows labels but not stacks, so it can weigh more than the graph.
  const filtersStacks = view.focus !== "" || view.ignore !== "";
  const gaps = chosen.some(({ windows }) => windows === 0);
  const { start } = chosen[0]!;
  const { end } = chosen.at(-1)!;
  return (
    <div class="profile-timeline" aria-busy={stale}>
      <div class="profile-timeline-text">
        <span aria-live="polite" title={`${formatTime(start)} to ${formatTime(end)}`}>
          {range && "Selected: "}
          {clockAt(secondsAt(start))} to {clockAt(secondsAt(end))} UTC
          {!snapshot && `, ${formatWeight(total, unit)}`}
          {filtersStacks && " before stack filters"}
          {gaps && ". Gaps have no data"}
        </span>
        {range && (
          <button type="button" class="quiet" onClick={clearRange}>
            Clear range
          </button>
        )}
        <span id="timeline-keys" class="muted">
          Drag to select a range, or use ← → and Shift. Escape clears it.
        </span>
      </div>
      <div ref={box} tabIndex={0} role="application" aria-label="Timeline" aria-describedby="timeline-keys" onKeyDown={onKeyDown} />
    </div>
  );
}

export function Timeline({ id, view, revision }: { id: string; view: View; revision: Revision }) {
  const params = { where: view.where, value: view.value };
  const { data, stale, error, reload } = useAnswer(
    (signal) => get<TimelineAnswer>(`${sessionPath(id)}/timeline`, params, signal),
    params,
    revision,
  );
  // The profile's own request has the same parameters, and says what is wrong with them.
  if (error) return error.status === 400 ? null : <Failure error={error} retry={reload} />;
  if (data && data.buckets.length > 1) return <Chart timeline={data} view={view} stale={stale} />;
  if (view.from === "" && view.to === "") return null;
  return <p class="muted">Only the windows of a range of time are shown.</p>;
}
