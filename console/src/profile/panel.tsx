// A card beside the graph that a click opened, and that a parameter of the URL keeps open.
import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { setParams } from "../route";

interface PanelProps {
  label: string;
  title: string;
  param: string;
  children: ComponentChildren;
}

export function Panel({ label, title, param, children }: PanelProps) {
  const heading = useRef<HTMLDivElement>(null);
  // On a narrow screen it opens far from the click.
  useEffect(() => {
    heading.current?.scrollIntoView({ block: "nearest" });
  }, [title]);
  return (
    <section class="card profile-panel" aria-label={label}>
      <div class="profile-panel-heading" ref={heading}>
        <h2 class="mono" title={title}>
          {title}
        </h2>
        <button
          type="button"
          class="quiet"
          onClick={() => {
            setParams({ [param]: undefined });
          }}
        >
          Close
        </button>
      </div>
      {children}
    </section>
  );
}
