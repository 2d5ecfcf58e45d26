// The answers of the tree, top and diff routes. docs/{results,views,comparing}.md describe them.

/** Such as `native`, `kernel`, `go`, `unknown` and `label`, or a marker: `other`, `incomplete`. */
export type FrameKind = string;

export interface Quality {
  samplers: string[];
  samples: number;
  lost: number;
  /** Samples, by reason. */
  incomplete: Record<string, number>;
  in_kernel: number;
  unnamed: number;
  labels_clipped: number;
  labels_unreadable: number;
  /** The weight under `[other]`. */
  truncated: number;
  /** In nanoseconds. */
  missed_cpu: number;
  notes: string[];
}

export interface TreeAnswer {
  version: number;
  value: string;
  unit: string;
  total: number;
  exact: boolean;
  quality: Quality;
  functions: { name: string[]; kind: FrameKind[]; module: number[]; file: number[]; line: number[] };
  modules: string[];
  files: string[];
  nodes: { parent: number[]; function: number[]; self: number[]; total: number[]; upper: number[] };
}

export interface CallRow {
  name: string;
  kind: FrameKind;
  total: number;
}

export interface TopFunction extends CallRow {
  self: number;
}

interface Bounded {
  exact: boolean;
  uncertainty: number;
}

export interface TopGroup extends Bounded {
  labels: Record<string, string>;
  total: number;
  functions: TopFunction[];
}

export interface FunctionCalls extends TopFunction, Bounded {
  callers: CallRow[];
  callees: CallRow[];
}

export interface TopAnswer extends Bounded {
  value: string;
  unit: string;
  total: number;
  quality: Quality;
  functions: TopFunction[];
  groups?: TopGroup[];
  function?: FunctionCalls;
}

export interface DiffSide {
  value: string;
  total: number;
  uncertainty: number;
  quality: Quality;
}

export interface DiffFunction {
  name: string;
  kind: FrameKind;
  base_self: number;
  base_total: number;
  new_self: number;
  new_total: number;
  self_change: number;
  total_change: number;
}

export interface DiffAnswer {
  version: number;
  mode: "normalized" | "absolute";
  unit: string;
  scale: number;
  exact: boolean;
  base: DiffSide;
  new: DiffSide;
  notes: string[];
  functions: DiffFunction[];
  tree: {
    functions: { name: string[]; kind: FrameKind[] };
    nodes: {
      parent: number[];
      function: number[];
      base_self: number[];
      base_total: number[];
      new_self: number[];
      new_total: number[];
    };
  };
}
