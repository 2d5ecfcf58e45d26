import type { ComponentChildren } from "preact";
import "./badge.css";

export type Tone = "ok" | "warn" | "danger" | "muted" | "accent";

export function Badge({
  tone = "muted",
  title,
  children,
}: {
  tone?: Tone;
  title?: string;
  children: ComponentChildren;
}) {
  return (
    <span class={`badge badge-${tone}`} title={title}>
      {children}
    </span>
  );
}

export function Labels({ labels }: { labels: Record<string, string> }) {
  return (
    <span class="labels">
      {Object.entries(labels).map(([key, value]) => (
        <span class="label" key={key}>
          <span class="muted">{key}=</span>
          {value}
        </span>
      ))}
    </span>
  );
}
