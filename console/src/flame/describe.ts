// What the tooltip and the status line say of a frame. Pure.
import { formatPercent, formatWeight } from "../format";
import { infoOf, isMarker, kindOf, ROOT, type Flame } from "./flame";

export type Fact = [term: string, text: string];

const ADVICE = new Map([
  ["other", "Light calls that were cut away to keep the profile small. Their weight is all here."],
  ["incomplete", "These stacks could not be followed to their start, so their outer callers are unknown."],
]);

export function adviceOn(flame: Flame, node: number): string | undefined {
  return ADVICE.get(kindOf(flame, node));
}

/** A signed change: in points of `whole` if that is given, and otherwise as a weight. */
export function formatChange(change: number, unit: string, whole?: number): string {
  if (change === 0) return "0";
  const size = Math.abs(change);
  const amount = whole ? `${((100 * size) / whole).toFixed(2)} pt` : formatWeight(Math.round(size), unit);
  return (change > 0 ? "+" : "−") + amount;
}

function diffFacts(flame: Flame, base: NonNullable<Flame["base"]>, node: number): Fact[] {
  // A cut moves weight to an [other] higher up, but never out of a group or the root.
  const isBound = !base.exact && !["root", "label", "other"].includes(kindOf(flame, node));
  const side = (totals: readonly number[]) =>
    `${isBound ? "at least " : ""}${formatWeight(totals[node]!, flame.unit)}, ${formatPercent(totals[node]! / (totals[ROOT] || 1))} of all`;
  const whole = base.normalized ? flame.total[ROOT] || base.total[ROOT] : undefined;
  const facts: Fact[] = [
    ["Change", formatChange(flame.total[node]! - base.total[node]!, flame.unit, whole)],
    [base.normalized ? "Base, scaled" : "Base", side(base.total)],
    ["New", side(flame.total)],
    ["Self change", formatChange(flame.self[node]! - base.self[node]!, flame.unit, whole)],
  ];
  if (isBound) facts.push(["Bounds", "a side was cut, so the true change may differ"]);
  return facts;
}

function treeFacts(flame: Flame, zoomed: number, node: number): Fact[] {
  const { kind, self, total, upper, module, file, line } = infoOf(flame, node);
  const weight = (value: number) => formatWeight(value, flame.unit);
  const share = (value: number, of = ROOT) => formatPercent(value / (flame.total[of] || 1));
  const facts: Fact[] = [["Total", `${weight(total)}, ${share(total)} of all`]];
  if (upper > total) facts.push(["Bounds", `${weight(total)} to ${weight(upper)}, as the tree was cut`]);
  if (zoomed !== ROOT && node > zoomed) facts.push(["Of the zoom", share(total, zoomed)]);
  if (node === ROOT || kind === "label" || isMarker(kind)) return facts;
  facts.push(["Self", `${weight(self)}, ${share(self)}`]);
  if (module) facts.push(["Binary", module]);
  if (file) facts.push(["Source", line > 0 ? `${file}:${line}` : file]);
  if (kind !== "unknown") facts.push(["Kind", kind]);
  return facts;
}

export function factsOf(flame: Flame, zoomed: number, node: number, inverted: boolean): Fact[] {
  const facts = flame.base ? diffFacts(flame, flame.base, node) : treeFacts(flame, zoomed, node);
  // Upside down, a node's own weight is that of the stacks which begin there: not time spent in it.
  return inverted ? facts.filter(([term]) => !term.startsWith("Self")) : facts;
}

export function sentenceOf(name: string, facts: Fact[]): string {
  const parts = facts.map(([term, text]) => (term === "Total" ? text : `${term.toLowerCase()} ${text}`));
  return `${name}: ${parts.join(", ")}`;
}
