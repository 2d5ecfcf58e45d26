// The answer of the labels route.

export interface LabelKey {
  key: string;
  values: { value: string; total: number }[];
  /** How many lighter values are not listed. */
  omitted: number;
}

export interface LabelsAnswer {
  labels: LabelKey[];
  values: { name: string; unit: string }[];
  default: string;
  /** Of the totals. */
  unit: string;
}
