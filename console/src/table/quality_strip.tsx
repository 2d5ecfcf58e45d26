import type { Quality } from "../api/profile_types";

export interface QualityStripProps {
  quality: Quality;
  total: number;
  unit: string;
  /** How many agents sent less than they should have. Left out where there are no agents. */
  agentsMissing?: number | undefined;
  exact: boolean;
}

export function QualityStrip({ total }: QualityStripProps) {
  return <div class="quality">{total}</div>;
}
