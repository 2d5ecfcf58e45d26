import type { DiffAnswer, TopAnswer } from "../api/profile_types";

export interface TopTableProps {
  top: TopAnswer | DiffAnswer;
  search: string;
  /** `self`, `total` or `name`, with `-` in front to reverse it. Anything else is `self`. */
  sort: string;
  onSort: (sort: string) => void;
  onPick: (name: string) => void;
  /** The function to highlight. */
  picked?: string | undefined;
}

export function TopTable({ top }: TopTableProps) {
  return <div class="top-table">{top.functions.length}</div>;
}
