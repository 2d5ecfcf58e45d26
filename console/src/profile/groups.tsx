// The total of each group of labels. Picking one filters by it.
import type { TopAnswer } from "../api/profile_types";
import { setParams } from "../route";
import { withLabels } from "./selector";
import { NO_ZOOM, type View } from "./view";
import { WeightRows } from "./weight_rows";

export function Groups({ top, view }: { top: TopAnswer; view: View }) {
  if (!top.groups) return null;
  const rows = top.groups.map(({ labels, total }) => {
    const pairs = Object.entries(labels);
    return {
      name: pairs.map((pair) => pair.join("=")).join(", "),
      total,
      pick: () => {
        setParams({ where: withLabels(view.where, pairs), by: undefined, ...NO_ZOOM });
      },
    };
  });
  return (
    <section class="card profile-panel">
      <WeightRows title="Groups" rows={rows} whole={top.total} unit={top.unit} />
    </section>
  );
}
