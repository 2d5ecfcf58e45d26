// Draws the rows that are in view onto a canvas no larger than the view.
import { ROW_HEIGHT, type Box } from "./boxes";
import { INKS, type Coloring, type Ink } from "./colors";
import { nameOf, NONE, ROOT, type Flame } from "./flame";
import { fitName } from "./fit_name";
import type { Matches } from "./search";

export interface Scene {
  flame: Flame;
  rows: Box[][];
  zoomed: number;
  coloring: Coloring;
  matches: Matches | undefined;
}

const PADDING = 4;
const NARROWEST_NAMED = 36;
const DIMMED = 0.22;
const ANCESTOR = 0.55;
const CROWD = 0.45;

/** Holds the theme's colours and font as they were when it was made. */
export class Painter {
  private readonly context: CanvasRenderingContext2D;
  private readonly fills = new Map<Ink, string | CanvasPattern>();
  private readonly widths = new Map<string, number>();
  private readonly ratio = window.devicePixelRatio || 1;
  private readonly font: string;
  private readonly text: string;
  private readonly muted: string;
  private readonly accent: string;

  constructor(private readonly canvas: HTMLCanvasElement) {
    const context = canvas.getContext("2d");
    if (!context) throw new Error("This browser cannot draw on a canvas.");
    this.context = context;
    const style = getComputedStyle(canvas);
    const read = (name: string) => style.getPropertyValue(name).trim();
    this.font = `${12 * this.ratio}px ${style.fontFamily}`;
    this.text = read("--text");
    this.muted = read("--muted");
    this.accent = read("--accent");
    for (const ink of INKS) {
      const color = read(`--flame-${ink}`);
      const hatched = ink === "other" || ink === "incomplete";
      this.fills.set(ink, hatched ? this.hatch(color, read("--flame-hatch")) : color);
    }
  }

  /** `top` is how far the view is scrolled. All three are in CSS pixels. */
  paint(scene: Scene, width: number, height: number, top: number): void {
    const { canvas, context, ratio } = this;
    const [across, down] = [Math.round(width * ratio), Math.round(height * ratio)];
    if (canvas.width !== across || canvas.height !== down) {
      [canvas.width, canvas.height] = [across, down];
    }
    canvas.style.width = `${across / ratio}px`;
    canvas.style.height = `${down / ratio}px`;
    context.clearRect(0, 0, across, down);
    context.font = this.font;
    context.textBaseline = "middle";
    const last = Math.min(scene.rows.length, Math.ceil((top + height) / ROW_HEIGHT));
    for (let row = Math.max(0, Math.floor(top / ROW_HEIGHT)); row < last; row++) {
      this.paintRow(scene, row, Math.round((row * ROW_HEIGHT - top) * ratio));
    }
  }

  // In device pixels, and whole ones, so that edges are sharp.
  private paintRow({ flame, rows, zoomed, coloring, matches }: Scene, row: number, y: number): void {
    const { context, ratio } = this;
    const gap = Math.max(1, Math.floor(ratio));
    const height = Math.round(ROW_HEIGHT * ratio) - gap;
    const strength = row < flame.depth[zoomed]! ? ANCESTOR : 1;
    const crowdFill = this.fills.get("rest")!;
    const named: [text: string, x: number, dimmed: boolean][] = [];
    let lastFill;
    let lastAlpha;
    for (const { node, left, right, crowdEnd } of rows[row]!) {
      const x = Math.round(left * ratio);
      let width = Math.round(right * ratio) - x;
      let fill;
      let alpha = strength;
      if (crowdEnd !== NONE) {
        // A match must show, however narrow it is.
        const hidesMatch = matches?.within.subarray(node, crowdEnd).includes(1);
        if (hidesMatch) width = Math.max(width, gap);
        fill = hidesMatch ? this.accent : crowdFill;
        alpha = hidesMatch ? 1 : matches ? DIMMED : CROWD;
      } else {
        fill = this.fills.get(coloring.inkOf(node))!;
        const dimmed = !!matches && (node === ROOT || !matches.functions[flame.func[node]!]);
        if (matches) alpha = dimmed ? DIMMED : 1;
        if (right - left >= NARROWEST_NAMED) {
          const room = width - 2 * PADDING * ratio;
          named.push([fitName(nameOf(flame, node), room, this.measure), x + PADDING * ratio, dimmed]);
        }
      }
      if (width === 0) continue;
      // Setting either costs more than a rectangle does.
      if (fill !== lastFill) context.fillStyle = lastFill = fill;
      if (alpha !== lastAlpha) context.globalAlpha = lastAlpha = alpha;
      context.fillRect(x, y, width > 2 * gap ? width - gap : width, height);
    }
    context.globalAlpha = 1;
    for (const [text, x, dimmed] of named) {
      const fill = dimmed ? this.muted : this.text;
      if (fill !== lastFill) context.fillStyle = lastFill = fill;
      context.fillText(text, x, y + Math.round(height / 2 + ratio / 2));
    }
  }

  private readonly measure = (character: string): number => {
    let width = this.widths.get(character);
    if (width === undefined) {
      width = this.context.measureText(character).width;
      this.widths.set(character, width);
    }
    return width;
  };

  private hatch(color: string, stripe: string): CanvasPattern | string {
    const tile = document.createElement("canvas");
    const size = (tile.width = tile.height = Math.round(8 * this.ratio));
    const context = tile.getContext("2d");
    if (!context) return color;
    context.fillStyle = color;
    context.fillRect(0, 0, size, size);
    context.strokeStyle = stripe;
    context.lineWidth = size / 4;
    for (const shift of [-size, 0, size]) {
      context.moveTo(shift - size, 2 * size);
      context.lineTo(shift + 2 * size, -size);
    }
    context.stroke();
    return this.context.createPattern(tile, "repeat") ?? color;
  }
}
