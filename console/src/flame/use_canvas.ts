// Keeps a canvas in step with its scene, and with the size, scrolling and theme of its view.
import type { RefObject } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { ROW_HEIGHT } from "./boxes";
import { Painter, type Scene } from "./painter";

export function useWidth(view: RefObject<HTMLElement>): number {
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const element = view.current!;
    const measure = () => setWidth(element.clientWidth);
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, [view]);
  return width;
}

/** Gives the ref for a canvas that sticks to the top of `view`. */
export function useCanvas(view: RefObject<HTMLElement>, scene: Scene, width: number) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const kept = useMemo<{ painter?: Painter | undefined }>(() => ({}), []);
  useLayoutEffect(() => {
    const element = view.current!;
    if (width === 0) return undefined;
    let painted = "";
    const paint = () => {
      const whole = scene.rows.length * ROW_HEIGHT;
      const height = Math.min(element.clientHeight, whole);
      const top = Math.min(element.scrollTop, whole - height);
      if (painted === `${height} ${top}`) return;
      painted = `${height} ${top}`;
      (kept.painter ??= new Painter(canvas.current!)).paint(scene, width, height, top);
    };
    const restyle = () => {
      kept.painter = undefined;
      painted = "";
      paint();
    };
    paint();
    const stop = new AbortController();
    const { signal } = stop;
    element.addEventListener("scroll", paint, { signal, passive: true });
    window.addEventListener("themechange", restyle, { signal });
    // Zooming the page changes the pixel ratio, and so does a move to another screen.
    window.addEventListener("resize", restyle, { signal });
    matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", restyle, { signal });
    return () => stop.abort();
  }, [view, scene, width, kept]);
  return canvas;
}
