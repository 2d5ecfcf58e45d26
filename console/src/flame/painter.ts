// Draws the rows that are in view onto a canvas no larger than the view.
import { formatCount } from "../format";
import { membersOf, ROW_HEIGHT, type Box } from "./boxes";
import { INKS, type Coloring, type Ink } from "./colors";
import { nameOf, NONE, type Flame } from "./flame";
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
const NARROWEST_NAMED_CROWD = 140;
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
  private paintRow(scene: Scene, row: number, y: number): void {
    const { flame, rows, zoomed, coloring, matches } = scene;
    const { context, ratio } = this;
    const gap = Math.max(1, Math.floor(ratio));
    const height = Math.round(ROW_HEIGHT * ratio) - gap;
    const strength = row < flame.depth[zoomed]! && !matches ? ANCESTOR : 1;
    const named: [text: string, x: number, dimmed: boolean][] = [];
    // Changing the fill costs more than a rectangle does, so those of one fill are drawn together.
    const spans = new Map<number, Map<Ink, number[]>>();
    for (const box of rows[row]!) {
      const x = Math.round(box.left * ratio);
      const width = Math.round(box.right * ratio) - x;
      if (width === 0) continue;
      const crowd = box.crowdEnd !== NONE;
      const dimmed = !!matches && (crowd || !matches.functions[flame.func[box.node]!]);
      const ink = crowd ? "rest" : coloring.inkOf(box.node);
      const alpha = dimmed ? DIMMED : crowd ? CROWD : strength;
      let inks = spans.get(alpha);
      if (!inks) spans.set(alpha, (inks = new Map<Ink, number[]>()));
      let edges = inks.get(ink);
      if (!edges) inks.set(ink, (edges = []));
      edges.push(x, width > 2 * gap ? width - gap : width);
      if ((crowd && matches) || width < (crowd ? NARROWEST_NAMED_CROWD : NARROWEST_NAMED) * ratio) continue;
      const name = crowd ? `${formatCount(membersOf(flame, box).length)} narrow frames` : nameOf(flame, box.node);
      named.push([fitName(name, width - 2 * PADDING * ratio, this.measure), x, dimmed || crowd]);
    }
    for (const [alpha, inks] of spans) {
      context.globalAlpha = alpha;
      for (const [ink, edges] of inks) {
        context.fillStyle = this.fills.get(ink)!;
        for (let i = 0; i < edges.length; i += 2) context.fillRect(edges[i]!, y, edges[i + 1]!, height);
      }
    }
    context.globalAlpha = 1;
    context.fillStyle = this.accent;
    for (const x of this.hiddenMatches(scene, row)) context.fillRect(x, y, gap, height);
    for (const [text, x, dimmed] of named) {
      context.fillStyle = dimmed ? this.muted : this.text;
      context.fillText(text, x + PADDING * ratio, y + Math.round(height / 2 + ratio / 2));
    }
  }

  /** Where frames too narrow to draw lead to a match, which must show however light it is. */
  private hiddenMatches({ flame, rows, zoomed, matches }: Scene, row: number): Set<number> {
    const places = new Set<number>();
    if (!matches) return places;
    const scale = (rows[0]![0]!.right * this.ratio) / flame.width[zoomed]!;
    for (const box of rows[row]!) {
      for (const node of membersOf(flame, box)) {
        if (matches.within[node]) places.add(Math.floor((flame.start[node]! - flame.start[zoomed]!) * scale));
      }
    }
    return places;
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
