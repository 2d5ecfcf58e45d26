// Runs the demo, follows its one-time link and writes the README's picture.
// Usage: [SONDE_BIN=FOLDER] node console/screenshot.mjs
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath, URL } from "node:url";
import { chromium } from "@playwright/test";
import { launchOptions } from "./tests/chromium.mjs";

const inRepository = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

async function linkIn(output) {
  for await (const line of createInterface({ input: output })) {
    const link = /http\S+#\/sign-in\?\S+/.exec(line);
    if (link) return link[0];
  }
  throw new Error("the demo ended without printing a link");
}

async function photograph(link) {
  const browser = await chromium.launch(launchOptions());
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    await page.goto(link);
    await page.getByRole("application", { name: "Flame graph" }).waitFor();
    await page.waitForLoadState("networkidle");
    await page.screenshot({ path: inRepository("docs/console.png") });
  } finally {
    await browser.close();
  }
}

const demo = spawn(inRepository("examples/demo.sh"), { stdio: ["inherit", "pipe", "inherit"] });
const ended = once(demo, "exit");
try {
  await photograph(await linkIn(demo.stdout));
} finally {
  demo.kill();
  await ended;
}
