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
const MORE_PACKAGES: LegendEntry = { ink: "rest", text: "Other packages" };

function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

function markers(flame: Flame): LegendEntry[] {
  const entries: LegendEntry[] = [
    { ink: "other", text: "[other]: cut away" },
    { ink: "incomplete", text: "[incomplete]: callers unknown" },
  ];
  return entries.filter(({ ink }) => flame.kinds.includes(ink));
}

/** Imports often name no binaries. A Go package or a namespace then tells their code apart. */
function packageOf(name: string): string {
  const prefix = /^(?:[\w.~-]+\/)*([\w-]+(?:\.|::))(?!so\b|isra|part|constprop|cold)/.exec(name)?.[1];
  return prefix ? `${prefix}*` : "Unknown binary";
}

/** The entry of each function. The binaries that cover most of the graph get inks of their own. */
function binaryEntries(flame: Flame): (LegendEntry | undefined)[] {
  const areas = new Float64Array(flame.names.length);
  for (let node = 1; node < flame.size; node++) areas[flame.func[node]!]! += flame.width[node]!;
  const modules = flame.sources?.modules.map(baseName) ?? [];
  const anyNamed = modules.some(Boolean);
  const binaries = new Map<string, { area: number; entry: LegendEntry }>();
  const binaryOfRow = flame.kinds.map((kind, row) => {
    if (kind === "kernel" || NOT_CODE.has(kind)) return undefined;
    const module = modules[flame.sources?.functions.module[row] ?? 0];
    const text = module || (anyNamed ? "Unknown binary" : packageOf(flame.names[row]!));
    let binary = binaries.get(text);
    if (!binary) binaries.set(text, (binary = { area: 0, entry: anyNamed ? MORE_BINARIES : MORE_PACKAGES }));
    binary.area += areas[row]!;
    return binary;
  });
  const largest = [...binaries].sort(([, a], [, b]) => b.area - a.area).slice(0, BINARY_INKS.length);
  largest.forEach(([text, binary], rank) => (binary.entry = { ink: BINARY_INKS[rank]!, text }));
  return binaryOfRow.map((binary) => binary?.entry);
}

function byFunction(flame: Flame, colorBy: ColorBy): Coloring {
  const binaries = colorBy === "module" ? binaryEntries(flame) : undefined;
  const used = new Set<LegendEntry>();
  const inks = flame.kinds.map((kind, row) => {
    const fixed = NOT_CODE.get(kind);
    if (fixed) return fixed;
    const entry = binaries?.[row] ?? KINDS.get(kind) ?? UNKNOWN_KIND;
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
