// Which ink each frame gets, and the legend that explains them. Pure.
import { kindOf, ROOT, type Flame } from "./flame";

export type ColorBy = "module" | "kind";

/** Each has a variable in flame_graph.css. */
export const INKS = [
  "plain", "other", "incomplete", "rest", "kernel",
  "1", "2", "3", "4", "5", "6", "7",
  "grew-1", "grew-2", "grew-3", "shrank-1", "shrank-2", "shrank-3",
] as const;
export type Ink = (typeof INKS)[number];

export interface LegendEntry {
  ink: Ink;
  text: string;
}

export interface Coloring {
  inkOf: (node: number) => Ink;
  legend: LegendEntry[];
}

const BINARY_INKS: Ink[] = ["1", "2", "3", "4", "5", "6", "7"];
const NOT_CODE = new Map<string, Ink>([
  ["root", "plain"], ["label", "plain"], ["other", "other"], ["incomplete", "incomplete"],
]);
const KINDS = new Map<string, LegendEntry>([
  ["native", { ink: "1", text: "Native" }],
  ["go", { ink: "2", text: "Go" }],
  ["interpreted", { ink: "3", text: "Interpreted" }],
  ["jit", { ink: "4", text: "JIT" }],
  ["kernel", { ink: "kernel", text: "Kernel" }],
]);
const UNKNOWN_KIND: LegendEntry = { ink: "rest", text: "Unknown kind" };
const MORE_BINARIES: LegendEntry = { ink: "rest", text: "Other binaries" };

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

function markers(flame: Flame): LegendEntry[] {
  const entries: LegendEntry[] = [
    { ink: "other", text: "[other]: cut away" },
    { ink: "incomplete", text: "[incomplete]: callers unknown" },
  ];
  return entries.filter(({ ink }) => flame.kinds.includes(ink));
}

/** The entry of each module. Those that cover most of the graph get inks of their own. */
function binaryEntries(flame: Flame): LegendEntry[] {
  const { modules = [""], functions } = flame.sources ?? {};
  const areas = new Float64Array(modules.length);
  const counts = flame.kinds.map((kind) => kind !== "kernel" && !NOT_CODE.has(kind));
  for (let node = 1; node < flame.size; node++) {
    const row = flame.func[node]!;
    if (counts[row]) areas[functions?.module[row] ?? 0]! += flame.width[node]!;
  }
  const byName = new Map<string, LegendEntry>();
  const entries = modules.map(() => MORE_BINARIES);
  for (const module of [...modules.keys()].sort((a, b) => areas[b]! - areas[a]!)) {
    const text = baseName(modules[module]!) || "Unknown binary";
    const ink = BINARY_INKS[byName.size];
    if (ink && !byName.has(text)) byName.set(text, { ink, text });
    entries[module] = byName.get(text) ?? MORE_BINARIES;
  }
  return entries;
}

function byFunction(flame: Flame, colorBy: ColorBy): Coloring {
  const binaries = colorBy === "module" ? binaryEntries(flame) : undefined;
  const used = new Set<LegendEntry>();
  const inks = flame.kinds.map((kind, row) => {
    const fixed = NOT_CODE.get(kind);
    if (fixed) return fixed;
    const binary = kind === "kernel" ? undefined : binaries?.[flame.sources?.functions.module[row] ?? 0];
    const entry = binary ?? KINDS.get(kind) ?? UNKNOWN_KIND;
    used.add(entry);
    return entry.ink;
  });
  return {
    inkOf: (node) => (node === ROOT ? "plain" : inks[flame.func[node]!]!),
    legend: [...[...used].sort((a, b) => (a.ink < b.ink ? -1 : 1)), ...markers(flame)],
  };
}

function byChange(flame: Flame, before: readonly number[]): Coloring {
  const inkOf = (node: number): Ink => {
    const kind = kindOf(flame, node);
    if (kind === "other") return "other";
    const [base, next] = [before[node]!, flame.total[node]!];
    const ratio = Math.max(base, next) / Math.min(base, next);
    if (!(ratio >= 1.05)) return kind === "incomplete" ? "incomplete" : "plain";
    return `${next > base ? "grew" : "shrank"}-${ratio >= 2 ? 3 : ratio >= 1.25 ? 2 : 1}`;
  };
  const legend: LegendEntry[] = [
    { ink: "grew-3", text: "Doubled or new" },
    { ink: "grew-2", text: "Grew" },
    { ink: "plain", text: "Within 5%" },
    { ink: "shrank-2", text: "Shrank" },
    { ink: "shrank-3", text: "Halved or gone" },
  ];
  return { inkOf, legend: [...legend, ...markers(flame)] };
}

export function coloringOf(flame: Flame, colorBy: ColorBy): Coloring {
  return flame.base ? byChange(flame, flame.base.total) : byFunction(flame, colorBy);
}
