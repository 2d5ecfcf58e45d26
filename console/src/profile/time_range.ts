// Ranges of a timeline's buckets, and how keys and drags choose them. Pure.

export interface Bucket {
  start: string;
  end: string;
  total: number;
  /** With none, nothing is known of this time, which is not to say that it was idle. */
  windows: number;
}

export interface TimelineAnswer {
  unit: string;
  /** Whether each bucket is a state, such as the live heap, so that they do not add up. */
  snapshot: boolean;
  buckets: Bucket[];
}

/** Indices of buckets, both included. */
export interface Range {
  first: number;
  last: number;
}

export const secondsAt = (time: string) => Date.parse(time) / 1000;

function rangeWhere(buckets: readonly Bucket[], test: (start: number, end: number) => boolean) {
  const passes = buckets.map(({ start, end }) => test(secondsAt(start), secondsAt(end)));
  return passes.includes(true) ? { first: passes.indexOf(true), last: passes.lastIndexOf(true) } : undefined;
}

/** The buckets that the parameters `from` and `to` select. */
export function selectedRange(buckets: readonly Bucket[], from: string, to: string): Range | undefined {
  if (from === "" && to === "") return undefined;
  const [low, high] = [from === "" ? -Infinity : secondsAt(from), to === "" ? Infinity : secondsAt(to)];
  return rangeWhere(buckets, (start, end) => (start + end) / 2 >= low && (start + end) / 2 < high);
}

/** The buckets that a drag touches. Windows are never split, so nothing finer can be selected. */
export function touchedRange(buckets: readonly Bucket[], low: number, high: number): Range | undefined {
  return rangeWhere(buckets, (start, end) => end > low && start <= high);
}

/** An arrow moves the range by `step`, or with Shift its end. With none, it starts from an edge. */
export function steppedRange(range: Range | undefined, count: number, step: 1 | -1, resize: boolean): Range {
  if (!range) return step > 0 ? { first: 0, last: 0 } : { first: count - 1, last: count - 1 };
  const moved = { first: range.first + (resize ? 0 : step), last: range.last + step };
  return moved.first >= 0 && moved.first <= moved.last && moved.last < count ? moved : range;
}
