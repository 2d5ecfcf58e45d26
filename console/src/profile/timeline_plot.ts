// Draws a timeline's buckets with uPlot, and reports drags over them.
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { type Bucket, type Range, secondsAt, touchedRange } from "./time_range";

const HEIGHT = 68;

export interface Plot {
  show(buckets: readonly Bucket[], snapshot: boolean, range: Range | undefined): void;
  destroy(): void;
}

/** In UTC, like every time in the console. */
export function clockAt(seconds: number): string {
  return new Date(seconds * 1000).toISOString().slice(11, 19);
}

export function createPlot(box: HTMLElement, onSelect: (range: Range) => void): Plot {
  let buckets: readonly Bucket[] = [];
  let snapshot = false;
  let range: Range | undefined;
  const variable = (name: string) => getComputedStyle(box).getPropertyValue(name).trim();

  // Buckets may differ in length, so a bar's height is a rate and its area the weight.
  const drawBars = (plot: uPlot) => {
    const { ctx, bbox } = plot;
    const rates = buckets.map(({ start, end, total }) =>
      snapshot ? total : total / Math.max(secondsAt(end) - secondsAt(start), 0.001),
    );
    const highest = Math.max(...rates);
    ctx.save();
    ctx.fillStyle = variable("--accent");
    buckets.forEach(({ start, end, windows }, at) => {
      // An idle bucket is a thin line, and one without data a gap.
      if (windows === 0) return;
      const left = plot.valToPos(secondsAt(start), "x", true);
      const width = plot.valToPos(secondsAt(end), "x", true) - left;
      const height = Math.max(2, (bbox.height * rates[at]!) / (highest || 1));
      const selected = range && at >= range.first && at <= range.last;
      ctx.globalAlpha = selected ? 0.6 : range ? 0.14 : 0.35;
      ctx.fillRect(left, bbox.top + bbox.height - height, Math.max(1, width - uPlot.pxRatio), height);
    });
    ctx.restore();
  };
  const choose = (plot: uPlot, left: number, width: number) => {
    const touched = touchedRange(buckets, plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
    if (touched) onSelect(touched);
  };
  const endDrag = (plot: uPlot) => {
    const { left, width } = plot.select;
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width > 0) choose(plot, left, width);
  };

  const plot = new uPlot(
    {
      width: box.clientWidth,
      height: HEIGHT,
      padding: [2, 0, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: true, y: false, setScale: false, dist: 3 } },
      scales: { x: { time: false }, y: { range: [0, 1] } },
      series: [{}, { paths: () => null, points: { show: false } }],
      axes: [
        {
          size: 20,
          gap: 2,
          space: 110,
          incrs: [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 10_800, 21_600, 86_400, 604_800],
          font: `11px ${variable("--font")}`,
          stroke: () => variable("--muted"),
          grid: { show: false },
          ticks: { size: 3, width: 1, stroke: () => variable("--muted") },
          // A label at an edge would be cut in half.
          values: (self, ticks) =>
            ticks.map((tick) => {
              const x = self.valToPos(tick, "x");
              return x < 28 || x > self.width - 28 ? "" : clockAt(tick);
            }),
        },
        { show: false },
      ],
      hooks: { draw: [drawBars], setSelect: [endDrag] },
    },
    [[], []],
    box,
  );
  // uPlot holds back the click that ends a drag, so this is a tap on one bucket.
  plot.over.addEventListener("click", ({ clientX }) => {
    choose(plot, clientX - plot.over.getBoundingClientRect().left, 0);
  });
  const resizes = new ResizeObserver(() => {
    plot.setSize({ width: box.clientWidth, height: HEIGHT });
  });
  resizes.observe(box);
  const redraw = () => {
    plot.redraw(false, true);
  };
  addEventListener("themechange", redraw);

  return {
    show(shown, isSnapshot, selected) {
      [buckets, snapshot, range] = [shown, isSnapshot, selected];
      const edges = shown.flatMap(({ start, end }) => [secondsAt(start), secondsAt(end)]);
      plot.setData([
        [Math.min(...edges), Math.max(...edges)],
        [0, 0],
      ]);
    },
    destroy() {
      removeEventListener("themechange", redraw);
      resizes.disconnect();
      plot.destroy();
    },
  };
}
