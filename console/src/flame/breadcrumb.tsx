import { lineage, nameOf, type Flame } from "./flame";

const NEAREST = 3;

interface BreadcrumbProps {
  flame: Flame;
  zoomed: number;
  onPick: (node: number) => void;
}

/** The root and the last steps down to the zoomed frame. */
export function Breadcrumb({ flame, zoomed, onPick }: BreadcrumbProps) {
  const nodes = lineage(flame, zoomed);
  const skipped = Math.max(0, nodes.length - 1 - NEAREST);
  const step = (node: number, text = nameOf(flame, node)) => (
    <button
      type="button"
      key={node}
      title={nameOf(flame, node)}
      aria-current={node === zoomed ? "location" : undefined}
      onClick={() => onPick(node)}
    >
      {text}
    </button>
  );
  return (
    <nav class="flame-crumbs" aria-label="Zoom">
      {step(nodes[0]!)}
      {skipped > 0 && step(nodes[skipped]!, `${skipped} more`)}
      {nodes.slice(1 + skipped).map((node) => step(node))}
    </nav>
  );
}
