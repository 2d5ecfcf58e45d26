import { expect, type Locator, type Page } from "@playwright/test";

/** The flame graph and table of functions, in the console or in an exported file. */
export class ProfilePage {
  readonly graph: Locator;
  readonly search: Locator;
  readonly invert: Locator;
  readonly matched: Locator;
  /** Describes the frame that has the keyboard's focus. */
  readonly status: Locator;
  /** The last step of the breadcrumb. */
  readonly zoomed: Locator;

  constructor(private readonly page: Page) {
    this.graph = page.getByRole("application", { name: "Flame graph" });
    this.search = page.getByRole("searchbox", { name: "Search functions" });
    this.invert = page.getByRole("checkbox", { name: "Invert" });
    this.matched = page.locator(".flame-matched");
    this.status = page.locator(".flame-status");
    this.zoomed = page.getByRole("navigation", { name: "Zoom" }).locator("[aria-current]");
  }

  row(name: string): Locator {
    return this.page
      .getByRole("table", { name: "Functions" })
      .getByRole("row")
      .filter({ has: this.page.getByRole("button", { name, exact: true }) });
  }

  /** Moves the focus to the next frame of that name, by a search that stays in its box. */
  async focus(name: string): Promise<void> {
    await this.search.fill(`^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`);
    await expect(this.matched).toContainText("% matched");
    await this.graph.press("n");
    await expect(this.status).toContainText(`${name}: `);
  }

  /** Puts the pointer on a frame, as the canvas draws it. */
  async pointAt(name: string): Promise<void> {
    await this.focus(name);
    // The graph moves if something above it arrives late, as the timeline can.
    await expect(async () => {
      await this.page.locator(".flame-outline.focused").hover({ force: true });
      await expect(this.page.getByRole("tooltip")).toContainText(name, { timeout: 1000 });
    }).toPass({ timeout: 60_000 });
  }

  async click(name: string): Promise<void> {
    await this.pointAt(name);
    await this.page.mouse.down();
    await this.page.mouse.up();
  }

  /** How many colours the canvas has. A blank one has one. */
  countColours(): Promise<number> {
    return this.graph.locator("canvas").evaluate((canvas: HTMLCanvasElement) => {
      const image = canvas.getContext("2d")?.getImageData(0, 0, canvas.width || 1, canvas.height || 1);
      return new Set(new Uint32Array(image?.data.buffer ?? new ArrayBuffer(0))).size;
    });
  }
}

/** Waits for the first percentage in an element to be within sampling noise of `percent`. */
export async function expectAbout(element: Locator, percent: number): Promise<void> {
  await expect(async () => {
    const shown = Number(/([\d.]+)%/.exec(await element.innerText())?.[1]);
    expect(Math.abs(shown - percent), `${shown}% is shown`).toBeLessThan(10);
  }).toPass({ timeout: 60_000 });
}
