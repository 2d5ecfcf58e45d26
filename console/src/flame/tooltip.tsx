import { useLayoutEffect, useRef } from "preact/hooks";
import type { Fact } from "./describe";

interface TooltipProps {
  name: string;
  facts: Fact[];
  advice: string | undefined;
  /** The pointer, in the window. */
  x: number;
  y: number;
}

const OFFSET = 14;
const MARGIN = 6;

export function Tooltip({ name, facts, advice, x, y }: TooltipProps) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const { offsetWidth, offsetHeight, style } = box.current!;
    const { clientWidth, clientHeight } = document.documentElement;
    const left = Math.min(x + OFFSET, clientWidth - offsetWidth - MARGIN);
    const top = y + OFFSET + offsetHeight < clientHeight ? y + OFFSET : y - OFFSET - offsetHeight;
    style.transform = `translate(${Math.max(MARGIN, left)}px, ${Math.max(MARGIN, top)}px)`;
  });
  return (
    <div class="flame-tooltip" role="tooltip" ref={box}>
      <div class="flame-tooltip-name mono">{name}</div>
      <dl>
        {facts.map(([term, text]) => (
          <div key={term}>
            <dt>{term}</dt>
            <dd>{text}</dd>
          </div>
        ))}
      </dl>
      {advice && <p class="muted">{advice}</p>}
    </div>
  );
}
