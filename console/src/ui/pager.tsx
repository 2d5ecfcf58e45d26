// Long lists are shown a page at a time. The page's number is in the URL.
import { formatCount } from "../format";
import { setParams, useRoute } from "../route";
import "./pager.css";

const PAGE_ROWS = 100;

export interface Page<T> {
  rows: T[];
  number: number;
  last: number;
  total: number;
}

export function usePage<T>(all: T[]): Page<T> {
  const last = Math.max(1, Math.ceil(all.length / PAGE_ROWS));
  const asked = Number.parseInt(useRoute().params.get("page") ?? "") || 1;
  const number = Math.min(Math.max(asked, 1), last);
  const rows = all.slice((number - 1) * PAGE_ROWS, number * PAGE_ROWS);
  return { rows, number, last, total: all.length };
}

export function Pager({ page }: { page: Page<unknown> }) {
  if (page.last === 1) return null;
  const before = (page.number - 1) * PAGE_ROWS;
  const step = (label: string, to: number) => (
    <button
      type="button"
      disabled={to === page.number || to < 1 || to > page.last}
      onClick={() => {
        setParams({ page: to === 1 ? undefined : String(to) });
        scrollTo(0, 0);
      }}
    >
      {label}
    </button>
  );
  return (
    <div class="pager">
      <span class="muted">
        {formatCount(before + 1)}–{formatCount(before + page.rows.length)} of{" "}
        {formatCount(page.total)}
      </span>
      {step("First", 1)}
      {step("Previous", page.number - 1)}
      {step("Next", page.number + 1)}
      {step("Last", page.last)}
    </div>
  );
}
