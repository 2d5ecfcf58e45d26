// node bench/flame_bench.mjs SONDE [ROUNDS]
// Opens one 100,000-node profile in Sonde's exported page and in speedscope, in turn, and prints the
// time to the first paint of each, and the time that Sonde takes to redraw for a zoom.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { loadavg, tmpdir } from "node:os";
import path from "node:path";
import { chromium } from "@playwright/test";
import { launchOptions } from "../tests/chromium.mjs";
import { foldedProfile, MARK } from "./generate.mjs";
import { timeZooms, watchFirstPaint } from "./in_page.mjs";

const NODES = 100_000;
const ZOOMS = 40;
const FRAME_MS = 1000 / 60;
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css" };

function writeFiles(sonde, folder) {
  const speedscope = path.dirname(createRequire(import.meta.url).resolve("speedscope/package.json"));
  cpSync(path.join(speedscope, "dist/release"), folder, { recursive: true });
  const input = path.join(folder, "profile.folded");
  writeFileSync(input, foldedProfile(NODES));
  for (const output of ["profile.html", "profile.speedscope.json"]) {
    execFileSync(sonde, ["convert", input, "-o", path.join(folder, output)], { stdio: "pipe" });
  }
}

async function serve(folder) {
  const server = createServer(({ url }, response) => {
    const headers = { "Content-Type": TYPES[path.extname(url)] ?? "application/octet-stream" };
    readFile(path.join(folder, path.basename(url))).then(
      (body) => response.writeHead(200, headers).end(body),
      () => response.writeHead(404).end(),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

/** Gives a clock of the page's main thread's CPU time. Neither other programs nor WebGL add to it. */
async function startCpuClock(page) {
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable");
  return async () => {
    const { metrics } = await session.send("Performance.getMetrics");
    return 1000 * metrics.find(({ name }) => name === "ThreadTime").value;
  };
}

/** In a new context, so that nothing is cached. Gives what `measure` does, after the first paint. */
async function visit(browser, url, measure) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  try {
    await page.addInitScript(watchFirstPaint, MARK);
    const cpuClock = await startCpuClock(page);
    await page.goto(url);
    const painted = await page.waitForFunction(() => window.firstPaint, undefined, { timeout: 60_000 });
    return await measure({ page, firstPaint: await painted.jsonValue(), cpuClock });
  } finally {
    await page.close();
  }
}

const quantile = (times, share) => [...times].sort((a, b) => a - b)[Math.round(share * (times.length - 1))];
const median = (times) => quantile(times, 0.5);

function report(what, times) {
  const [least, middle, high, most] = [0, 0.5, 0.9, 1].map((share) => quantile(times, share).toFixed(1));
  console.log(`${what.padEnd(24)} median ${middle} ms, 90% within ${high}, range ${least} to ${most}`);
}

async function compare(browser, base, rounds) {
  const ours = { url: `${base}/profile.html`, times: [], cpu: [] };
  const peer = { url: `${base}/index.html#profileURL=${base}/profile.speedscope.json`, times: [], cpu: [] };
  // Round 0 warms the browser, and does not count.
  for (let round = 0; round <= rounds; round++) {
    for (const { url, times, cpu } of round % 2 ? [ours, peer] : [peer, ours]) {
      await visit(browser, url, async ({ firstPaint, cpuClock }) => {
        if (round === 0) return;
        times.push(firstPaint);
        cpu.push(await cpuClock());
      });
    }
  }
  const { nodes, into, out, zoomCpu } = await visit(browser, ours.url, async ({ page, cpuClock }) => {
    const before = await cpuClock();
    const times = await page.evaluate(timeZooms, ZOOMS);
    const zoomCpu = ((await cpuClock()) - before) / (2 * ZOOMS);
    const text = await page.locator("#profile").textContent();
    return { ...times, zoomCpu, nodes: JSON.parse(text).tree.nodes.parent.length - 1 };
  });
  if (nodes !== NODES) throw new Error(`the page has ${nodes} nodes, not ${NODES}`);
  console.log(`${nodes} nodes, Chromium ${browser.version()}, load average ${loadavg()[0].toFixed(1)}`);
  report("First paint, Sonde", ours.times);
  report("First paint, speedscope", peer.times);
  report("CPU by then, Sonde", ours.cpu);
  report("CPU by then, speedscope", peer.cpu);
  report("Zoom in", into);
  report("Zoom out to the root", out);
  console.log(`First paint over speedscope's: ${(median(ours.times) / median(peer.times)).toFixed(2)}`);
  console.log(`CPU by then over speedscope's: ${(median(ours.cpu) / median(peer.cpu)).toFixed(2)}`);
  console.log(`CPU of a zoom, mean: ${zoomCpu.toFixed(1)} ms, or ${(zoomCpu / FRAME_MS).toFixed(2)} of a frame`);
  console.log(`The slower zoom over one frame: ${(Math.max(median(into), median(out)) / FRAME_MS).toFixed(2)}`);
}

const [sonde, rounds = "7"] = process.argv.slice(2);
if (!sonde || !(Number(rounds) >= 1)) {
  console.error("usage: node bench/flame_bench.mjs PATH_OF_SONDE [ROUNDS]");
  process.exit(2);
}
const folder = mkdtempSync(path.join(tmpdir(), "sonde-flame-bench-"));
const server = await serve(folder);
let browser;
try {
  writeFiles(sonde, folder);
  const options = launchOptions();
  // speedscope draws with WebGL, which without a GPU needs the software renderer.
  browser = await chromium.launch({ ...options, args: [...options.args, "--enable-unsafe-swiftshader"] });
  await compare(browser, `http://127.0.0.1:${server.address().port}`, Number(rounds));
} finally {
  await browser?.close();
  server.close();
  rmSync(folder, { recursive: true });
}
