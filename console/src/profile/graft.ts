// Puts a more detailed subtree into a tree, so that shares stay those of the whole profile. Pure.
import type { TreeAnswer } from "../api/profile_types";

/** The nodes from `first` up to `end`, which in preorder are a subtree. */
export interface Span {
  first: number;
  end: number;
}

/** `tree`, with the subtree `old` replaced by the subtree `fresh` of `detail`. */
export function graft(tree: TreeAnswer, old: Span, detail: TreeAnswer, fresh: Span): TreeAnswer {
  const functions = {
    name: [...tree.functions.name],
    kind: [...tree.functions.kind],
    module: [...tree.functions.module],
    file: [...tree.functions.file],
    line: [...tree.functions.line],
  };
  const keyOf = (table: TreeAnswer["functions"], row: number) => `${table.kind[row]} ${table.name[row]}`;
  const rows = new Map(functions.name.map((_, row) => [keyOf(functions, row), row]));
  // Index 0 means unknown in both trees.
  const shifted = (index: number, by: number) => (index === 0 ? 0 : index + by);
  const rowOf = detail.functions.name.map((name, row) => {
    const known = rows.get(keyOf(detail.functions, row));
    if (known !== undefined) return known;
    functions.kind.push(detail.functions.kind[row]!);
    functions.module.push(shifted(detail.functions.module[row]!, tree.modules.length));
    functions.file.push(shifted(detail.functions.file[row]!, tree.files.length));
    functions.line.push(detail.functions.line[row]!);
    return functions.name.push(name) - 1;
  });

  const growth = fresh.end - fresh.first - (old.end - old.first);
  const spliced = (
    column: keyof TreeAnswer["nodes"],
    inside = (cell: number) => cell,
    after = (cell: number) => cell,
  ) =>
    tree.nodes[column]
      .slice(0, old.first)
      .concat(
        detail.nodes[column].slice(fresh.first, fresh.end).map(inside),
        tree.nodes[column].slice(old.end).map(after),
      );
  const parent = spliced(
    "parent",
    (node) => (node < fresh.first ? tree.nodes.parent[old.first]! : node - fresh.first + old.first),
    (node) => (node < old.first ? node : node + growth),
  );
  return {
    ...tree,
    functions,
    modules: tree.modules.concat(detail.modules),
    files: tree.files.concat(detail.files),
    nodes: {
      parent,
      function: spliced("function", (row) => rowOf[row] ?? row),
      self: spliced("self"),
      total: spliced("total"),
      upper: spliced("upper"),
    },
  };
}
