// Names come from profiled programs and from agents, so any of them may hold HTML.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Page } from "@playwright/test";
import { expect, openAsAdmin, test } from "./fixtures";
import type { ProfilePage } from "./profile_page";

const markup = (name: string) => `</script><!--<script>--><img src=x onerror=alert(1)>${name}`;
const FUNCTION = markup("function");
const STACKS = `main;${FUNCTION};leaf 70\nmain;plain 30\n`;

async function expectAsText(page: Page, text: string): Promise<void> {
  await expect(page.getByText(text).filter({ visible: true }).first()).toBeVisible();
  await expect(page.locator("img[src=x]")).toHaveCount(0);
}

async function expectWorkingViewer(page: Page, profile: ProfilePage): Promise<void> {
  await expect.poll(() => profile.countColours()).toBeGreaterThan(2);
  await profile.pointAt(FUNCTION);
  await expect(profile.row(FUNCTION)).toBeVisible();
  await expectAsText(page, FUNCTION);
  await expect(profile.matched).toHaveText(/^70(\.0)?% matched/);
  await profile.click(FUNCTION);
  await expect(profile.zoomed).toHaveText(FUNCTION);

  // Upside down, the function is under its callee.
  await profile.invert.check();
  await profile.click(FUNCTION);
  const steps = page.getByRole("navigation", { name: "Zoom" }).getByRole("button");
  await expect(steps).toContainText(["leaf", FUNCTION]);
}

test("HTML in an agent's name and labels stays text", async ({ page, fleet }) => {
  const [name, label] = [markup("agent"), markup("label")];
  await fleet.startAgent(name, { site: label });
  const id = await fleet.sonde("session", "start", "--name", "none", "--start-at", "+1d");
  await openAsAdmin(page, fleet);
  await expectAsText(page, name);
  await expectAsText(page, label);
  await page.getByRole("link", { name }).click();
  await expect(page.getByRole("heading", { name })).toBeVisible();
  await expectAsText(page, label);
  await page.goto(`${fleet.url}#/sessions/${id}`);
  await expect(page.getByRole("list", { name: "Runs" })).toContainText(name);
  await expectAsText(page, name);
});

test("HTML in a profile stays text, in the console and in its export", async ({
  page,
  fleet,
  profile,
}) => {
  const [name, label] = [markup("session"), markup("label")];
  const folded = join(fleet.folder, "markup.folded");
  writeFileSync(folded, STACKS);
  const id = await fleet.sonde("import", folded, "--name", name, "--label", `site=${label}`);
  await openAsAdmin(page, fleet, `/sessions/${id}?by=site`);
  await expectAsText(page, name);
  await expect(page.getByRole("table", { name: "Groups" })).toContainText(label);
  await profile.click(FUNCTION);
  await profile.row(FUNCTION).getByRole("button").click();
  await expect(page.getByRole("table", { name: "Callees" })).toContainText("leaf");
  await expectAsText(page, FUNCTION);

  await page.goto(`${fleet.url}#/sessions/${id}?by=site`);
  await page.getByRole("button", { name: "Export" }).click();
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "HTML", exact: true }).click();
  const file = join(fleet.folder, "export.html");
  await (await download).saveAs(file);
  await fleet.stopController();
  await page.goto(pathToFileURL(file).href);
  await profile.pointAt(`site=${label}`);
  await expectAsText(page, label);
  await expectWorkingViewer(page, profile);
});

test("a file from the CLI has zoom, search and invert, and HTML stays text", async ({
  page,
  fleet,
  profile,
}) => {
  const [folded, file] = [join(fleet.folder, "<img src=x>.folded"), join(fleet.folder, "out.html")];
  writeFileSync(folded, STACKS);
  await fleet.sonde("convert", folded, "-o", file);
  const requests: string[] = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(pathToFileURL(file).href);
  await expectWorkingViewer(page, profile);
  expect(requests).toEqual([pathToFileURL(file).href]);
});
