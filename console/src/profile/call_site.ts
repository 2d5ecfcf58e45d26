// Turns a path in the drawn tree into the parameters that ask for just that part. Pure.
import { withLabels } from "./selector";
import type { Params, View } from "./view";

/** A request's line and headers may have 16 KiB, and a proxy's limit is often 8 KiB. */
const MAX_ENCODED_LENGTH = 6000;

export function formatCallSite(functions: readonly string[]): string {
  return functions.map((name) => name.replaceAll(";", "\\;")).join(";");
}

/** The path without the levels that `by` puts above the root, which are no part of a call site. */
export function functionsOf(view: View, path: readonly string[]): string[] {
  return path.slice(view.by.length);
}

/** A call site applies before `hide` and `invert`, so it cannot name what they draw. */
export function drawsCallSites(view: View): boolean {
  return !view.invert && view.hide === "";
}

/** As many of `functions` as a URL can hold and a call site can spell. */
function fitting(functions: readonly string[]): string[] {
  const kept = [];
  let length = 0;
  for (const name of functions) {
    length += new URLSearchParams({ "": formatCallSite([name]) }).toString().length + 2;
    if (length > MAX_ENCODED_LENGTH || name === "[other]") break;
    kept.push(name);
    // A separator after it would read as an escaped `;`.
    if (name.endsWith("\\")) break;
  }
  return kept;
}

export interface Narrowing {
  /** They keep at least the stacks under the path. */
  params: Params;
  /** Whether they keep no others. */
  whole: boolean;
}

export function narrowTo(view: View, path: readonly string[]): Narrowing {
  const labels = view.by
    .slice(0, path.length)
    .map((key, level) => [key, (path[level] ?? "").slice(key.length + 1)] as const);
  const functions = functionsOf(view, path);
  const site = drawsCallSites(view) ? fitting(functions) : [];
  return {
    params: { where: withLabels(view.where, labels), call_site: formatCallSite(site) },
    whole: site.length === functions.length,
  };
}

/** Where no call site will do: each stack under a path has the path's last function. */
export function focusOn(view: View, path: readonly string[]): Params {
  const name = functionsOf(view, path).at(-1);
  if (name === undefined || view.focus !== "" || drawsCallSites(view)) return {};
  const focus = `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}(_\\[k\\])?$`;
  return encodeURIComponent(focus).length > MAX_ENCODED_LENGTH ? {} : { focus };
}
