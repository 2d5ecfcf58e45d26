// Profiles of real processes. split.c spends 60%, 30% and 10% of its time in three functions.
import { expect, openAsAdmin, signIn, skipWithoutRoot, test } from "./fixtures";
import { expectAbout } from "./profile_page";

test.beforeEach(async ({ fleet }) => {
  skipWithoutRoot();
  await fleet.startAgent("web-1");
});

test("three clicks lead from the sign-in to the flame graph of a live process", async ({
  page,
  fleet,
  profile,
}) => {
  const { name } = await fleet.startWorkload("split.c");
  await signIn(page, fleet.url, await fleet.sonde("token", "create", "--role", "operator"));
  await page.getByRole("link", { name: "web-1" }).click();
  // Typed, since the machine may have any number of busier processes.
  await page.getByRole("searchbox", { name: "Filter processes" }).fill(name);
  await page.getByRole("row", { name }).getByRole("button", { name: "Profile" }).click();

  await expect.poll(() => profile.countColours()).toBeGreaterThan(2);
  await profile.search.fill("sixty");
  await expectAbout(profile.matched, 60);
  const total = profile.row("sixty").getByRole("cell").nth(1);
  await expectAbout(total, 60);
  await profile.pointAt("sixty");
  await expect(page.getByRole("tooltip")).toContainText(/split\.c:\d+|spin\.h:\d+/);
});

test("a Go profile is grouped and filtered by its label", async ({ page, fleet, profile }) => {
  const id = await fleet.record(await fleet.startWorkload("tenants.go"));
  await openAsAdmin(page, fleet, `/sessions/${id}`);
  await page.getByRole("combobox", { name: "Group by" }).selectOption("tenant");
  const groups = page.getByRole("table", { name: "Groups" });
  await expectAbout(groups.getByRole("row", { name: "tenant=acme" }), 75);
  await expectAbout(groups.getByRole("row", { name: "tenant=München" }), 25);
  await profile.focus("tenant=München");
  await expectAbout(profile.status, 25);

  await groups.getByRole("button", { name: "tenant=München" }).click();
  await expect(page.getByRole("textbox", { name: "Filter by label" })).toHaveValue(/München/);
  await page.getByRole("combobox", { name: "Group by" }).selectOption("tenant");
  await expect(groups.getByRole("row", { name: "tenant=" })).toHaveText([/München.*100/]);
});

test("an [other] shows its bounds, and refining brings back what it hid", async ({
  page,
  fleet,
  profile,
}) => {
  const workload = await fleet.startWorkload("split.c");
  const id = await fleet.record(workload, "--stacks", "user", "--upload-nodes", "6");
  await openAsAdmin(page, fleet, `/sessions/${id}`);
  await expect(page.getByLabel("Quality")).toContainText(/Truncated [\d.]+%/);
  await profile.search.fill("thirty");
  await expect(profile.matched).toContainText("No match");

  await expect(page.getByRole("application", { name: "Timeline" })).toBeVisible();
  await profile.click("main");
  await expect(profile.zoomed).toHaveText("main");
  await profile.click("[other]");
  const panel = page.getByRole("region", { name: "Hidden detail" });
  await expect(panel.getByLabel("Bounds")).toContainText("at most");
  await panel.getByRole("button", { name: "Refine from agents" }).click();
  await expect(panel.getByRole("status")).toContainText(/Refined (\d+) of \1 window/);
  await profile.search.fill("thirty");
  await expectAbout(profile.matched, 30);
});

test("a range on the timeline narrows the profile to its windows", async ({
  page,
  fleet,
  profile,
}) => {
  const id = await fleet.record(await fleet.startWorkload("split.c"));
  await openAsAdmin(page, fleet, `/sessions/${id}`);
  await profile.graph.focus();
  await expect(profile.status).toContainText("all: ");
  const whole = await profile.status.innerText();

  await page.getByRole("application", { name: "Timeline" }).press("ArrowRight");
  const [, weight] = (await page.getByText("Selected: ").innerText()).split(", ");
  await expect(profile.status).toContainText(`all: ${weight},`);
  await expect(profile.status).not.toHaveText(whole);
  await page.getByRole("button", { name: "Clear range" }).click();
  await expect(profile.status).toHaveText(whole);
});
