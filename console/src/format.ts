// Numbers and times as people read them.

type Scale = readonly (readonly [size: number, name: string])[];

const TIME: Scale = [
  [3600e9, "h"],
  [60e9, "min"],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
const BYTES: Scale = [
  [2 ** 40, "TiB"],
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
  [1, "B"],
];
const AGE: Scale = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
];
const COUNT = new Intl.NumberFormat("en-US");

function scaled(value: number, scale: Scale, zero: string): string {
  const step = scale.find(([size]) => Math.abs(value) >= size);
  if (!step) return zero;
  const amount = value / step[0];
  const digits = step[0] === 1 || Math.abs(amount) >= 100 ? 0 : Math.abs(amount) >= 10 ? 1 : 2;
  return `${amount.toFixed(digits)} ${step[1]}`;
}

export function formatCount(count: number): string {
  return COUNT.format(Math.round(count));
}

export function formatBytes(bytes: number): string {
  return scaled(bytes, BYTES, "0 B");
}

/** `unit` is a profile's: "nanoseconds", "bytes", "count", or whatever an imported file named. */
export function formatWeight(value: number, unit: string): string {
  if (unit === "nanoseconds") return scaled(value, TIME, "0 s");
  if (unit === "bytes") return formatBytes(value);
  return unit === "count" || unit === "" ? formatCount(value) : `${formatCount(value)} ${unit}`;
}

/** 0.25 is "25.0%". What is not nothing never reads as 0. */
export function formatPercent(share: number): string {
  if (!Number.isFinite(share)) return "–";
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(share * 100).toFixed(1)}%`;
}

/** To the nearest of its largest unit, such as "7 min". */
export function formatSpan(seconds: number): string {
  const [size, name] = AGE.find(([size]) => seconds >= size) ?? [1, "s"];
  return `${formatCount(seconds / size)} ${name}`;
}

/** "5 min ago", or "in 3 d". */
export function formatAgo(rfc3339: string, now = Date.now()): string {
  const seconds = (now - Date.parse(rfc3339)) / 1000;
  if (Number.isNaN(seconds)) return rfc3339;
  if (Math.abs(seconds) < 5) return "just now";
  const span = formatSpan(Math.abs(seconds));
  return seconds > 0 ? `${span} ago` : `in ${span}`;
}

/** In UTC, like the command line and the logs. */
export function formatTime(rfc3339: string): string {
  const time = new Date(rfc3339);
  return Number.isNaN(time.getTime())
    ? rfc3339
    : `${time.toISOString().slice(0, 19).replace("T", " ")} UTC`;
}
