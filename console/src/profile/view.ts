// What the session's page shows, as its URL states it, and the same in the API's words. Pure.
import type { ColorBy } from "../flame/flame_graph";

/** Enough to draw at once. Zooming fetches what this leaves out. */
const DEFAULT_NODES = 20_000;
/** Zooming fetches no more of a comparison. */
const DEFAULT_DIFF_NODES = 100_000;

export type Params = Record<string, string | undefined>;

export interface View {
  value: string;
  where: string;
  by: string[];
  focus: string;
  ignore: string;
  hide: string;
  from: string;
  to: string;
  invert: boolean;
  nodes: number;
  /** The session to compare with, or empty. */
  base: string;
  absolute: boolean;
  /** Names from the root: a `key=value` for each of `by`, and then functions. */
  zoom: string[];
  /** Whether the `[other]` under the zoom is being explained. */
  other: boolean;
  search: string;
  color: ColorBy;
  sort: string;
  /** The function whose callers and callees are listed, or empty. */
  picked: string;
}

/** Unlike a call site, this can hold any names, such as one that ends in a backslash. */
export function formatZoom(path: readonly string[]): string | undefined {
  return path.map((name) => name.replace(/[\\;]/g, "\\$&")).join(";") || undefined;
}

function parseZoom(text: string): string[] {
  return (text.match(/(?:\\[^]|[^;\\])+/g) ?? []).map((name) => name.replace(/\\([^])/g, "$1"));
}

export function viewOf(params: URLSearchParams): View {
  const text = (name: string) => params.get(name) ?? "";
  const isOn = (name: string) => ["1", "true"].includes(text(name));
  const keys = text("by")
    .split(",")
    .map((key) => key.trim());
  const nodes = Number(text("nodes"));
  const base = text("base");
  const defaultNodes = base === "" ? DEFAULT_NODES : DEFAULT_DIFF_NODES;
  return {
    value: text("value"),
    where: text("where").trim(),
    by: [...new Set(keys.filter((key) => key !== ""))],
    focus: text("focus"),
    ignore: text("ignore"),
    hide: text("hide"),
    // A comparison is of whole sessions.
    from: base === "" ? text("from") : "",
    to: base === "" ? text("to") : "",
    invert: isOn("invert"),
    nodes: Number.isInteger(nodes) && nodes > 0 ? nodes : defaultNodes,
    base,
    absolute: text("mode") === "absolute",
    zoom: parseZoom(text("zoom")),
    other: isOn("other"),
    search: text("search"),
    color: text("color") === "kind" ? "kind" : "module",
    sort: text("sort") || "self",
    picked: text("function"),
  };
}

/** Goes with any change that gives the tree other paths. */
export const NO_ZOOM: Params = { zoom: undefined, other: undefined };

export const NO_FILTERS: Params = {
  where: undefined,
  focus: undefined,
  ignore: undefined,
  hide: undefined,
  from: undefined,
  to: undefined,
};

/** The parameters that choose samples. Empty ones are not sent. */
export function sampleParams({ value, where, focus, ignore, hide, from, to }: View): Params {
  return { value, where, focus, ignore, hide, from, to };
}

export function isFiltered(view: View): boolean {
  const params = sampleParams(view);
  return Object.keys(NO_FILTERS).some((name) => params[name] !== "");
}

export function topParams(view: View): Params {
  return { ...sampleParams(view), by: view.by.join(",") };
}

export function treeParams(view: View): Params {
  return { ...topParams(view), invert: view.invert ? "true" : undefined };
}

export function diffParams(view: View): Params {
  const mode = view.absolute ? "absolute" : "normalized";
  return { ...treeParams(view), base: view.base, mode, max_nodes: String(view.nodes) };
}
