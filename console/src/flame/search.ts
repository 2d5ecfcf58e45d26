// What a search matches. Pure.
import { formatPercent } from "../format";
import { kindOf, ROOT, type Flame } from "./flame";

function escaped(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * Accepts a name that holds `search` as text or matches it as a regex, so that `(*conn).serve` and
 * `^net/` both work. Case counts only if the search has a capital. Undefined for no search.
 */
export function nameMatcher(search: string): ((name: string) => boolean) | undefined {
  if (search === "") return undefined;
  const flags = /\p{Lu}/u.test(search.replace(/\\./g, "")) ? "" : "i";
  const text = new RegExp(escaped(search), flags);
  // As a regex, a name such as [other] is a set of letters, which nearly all names have.
  if (/^\[[^\]]*\]$/.test(search)) return (name) => text.test(name);
  try {
    const pattern = new RegExp(search, flags);
    return (name) => text.test(name) || pattern.test(name);
  } catch {
    return (name) => text.test(name);
  }
}

export interface Matches {
  /** 1 for each function that matches. */
  functions: Uint8Array;
  /** 1 for each node with a match in its subtree. */
  within: Uint8Array;
  /** Of the whole profile, from 0 to 1. A match under another counts once. */
  share: number;
  /** Whether an [other] that no match covers may hide more. */
  partial: boolean;
}

export function findMatches(flame: Flame, search: string): Matches | undefined {
  const matches = nameMatcher(search);
  if (!matches) return undefined;
  // A group's row is no function, and would give all of its weight to a search that only resembles it.
  const wantsGroups = search.includes("=");
  const functions = Uint8Array.from(flame.names, (name, row) =>
    Number((wantsGroups || flame.kinds[row] !== "label") && matches(name)),
  );
  const within = new Uint8Array(flame.size);
  for (let node = flame.size - 1; node > ROOT; node--) {
    if (within[node] || functions[flame.func[node]!]) within[node] = within[flame.parent[node]!] = 1;
  }
  let weight = 0;
  let partial = false;
  for (let node = 1; node < flame.size; ) {
    const matched = functions[flame.func[node]!];
    if (matched) weight += flame.total[node]!;
    else if (kindOf(flame, node) === "other" && flame.width[node]! > 0) partial = true;
    node = matched ? flame.end[node]! : node + 1;
  }
  return { functions, within, share: weight / (flame.total[ROOT] || 1), partial };
}

export function describeMatches({ within, share, partial }: Matches): string {
  if (within[ROOT]) return `${partial ? "at least " : ""}${formatPercent(share)} matched`;
  return partial ? "No match among the frames drawn; see the table" : "No match";
}

/** The search for just the function `name`. */
export function exactSearch(name: string): string {
  return `^${escaped(name)}$`;
}
