// The view's state lives after the URL's "#", so a link restores it under any sub-path.
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { queryString, type Params } from "./api/client";

export interface Route {
  path: string[];
  params: URLSearchParams;
}

function split(hash: string): { path: string; params: URLSearchParams } {
  const [path = "", ...query] = hash.replace(/^#/, "").split("?");
  return { path, params: new URLSearchParams(query.join("?")) };
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment; // A stray "%" leads to "no such page" like any other typing mistake.
  }
}

export function useRoute(): Route {
  const [, setSeen] = useState(location.hash);
  useLayoutEffect(() => {
    const update = () => setSeen(location.hash);
    update();
    window.addEventListener("hashchange", update);
    return () => window.removeEventListener("hashchange", update);
  }, []);
  const hash = location.hash;
  return useMemo(() => {
    const { path, params } = split(hash);
    return { path: path.split("/").filter(Boolean).map(decode), params };
  }, [hash]);
}

/** The link to a path such as "/sessions". */
export function href(path: string, params?: Params): string {
  return `#/${path.replace(/^#?\/*/, "")}${queryString(params)}`;
}

/** With `replace`, the Back button skips the present view. */
export function navigate(path: string, params?: Params, { replace = false } = {}): void {
  const target = href(path, params);
  if (target === location.hash) return;
  if (replace) history.replaceState(null, "", target);
  else history.pushState(null, "", target);
  window.dispatchEvent(new Event("hashchange"));
}

/** Changes some parameters of the present route; undefined or "" removes one. */
export function setParams(
  changes: Record<string, string | undefined>,
  options: { replace?: boolean } = {},
): void {
  const { path, params } = split(location.hash);
  for (const [key, value] of Object.entries(changes)) params.set(key, value ?? "");
  navigate(path, params, options);
}
