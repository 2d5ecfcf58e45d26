import { expect, openAsAdmin, skipWithoutRoot, test } from "./fixtures";

test("an offline agent is shown as such, and as missing from the profile", async ({
  page,
  fleet,
}) => {
  skipWithoutRoot();
  await fleet.startAgent("here");
  const gone = await fleet.startAgent("gone");
  await openAsAdmin(page, fleet);
  const row = page.getByRole("row", { name: "gone" });
  await expect(row).toContainText("online");
  await gone.stop();
  await expect(row).toContainText("offline");
  await row.getByRole("link", { name: "gone" }).click();
  await expect(page.getByRole("heading", { name: "This agent is offline" })).toBeVisible();

  const { name } = await fleet.startWorkload("split.c");
  await page.goto(`${fleet.url}#/new?agents=*&name=${name}&duration=2s`);
  await page.getByRole("button", { name: "Start session" }).click();
  const runs = page.getByRole("list", { name: "Runs" }).getByRole("listitem");
  await expect(runs.filter({ hasText: "gone" })).toContainText(/skipped.*offline/);
  await expect(page.getByText("1 of 2 agents answered")).toBeVisible();
  await expect(page.getByLabel("Quality")).toContainText("Agents missing 1");
});

test("10,000 agents are listed, paged and filtered", async ({ page, fleet }) => {
  await fleet.seed(`
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
    INSERT INTO agents (id, secret_hash, join_token, enrolled, name, since)
    SELECT i, i, 'agent', 0, 'host-' || i, 0 FROM n`);
  await openAsAdmin(page, fleet, "/fleet?sort=name");
  const names = page.getByRole("link", { name: /^host-/ });
  await expect(page.getByRole("button", { name: "10,000 agents" })).toBeVisible();
  await expect(names).toHaveCount(100);
  await page.getByRole("button", { name: "Last", exact: true }).click();
  await expect(names.last()).toHaveText("host-10000");

  await page.getByRole("searchbox", { name: "Selector" }).fill("agent=~host-777[78]?");
  await expect(names).toHaveText(["host-777", "host-7777", "host-7778"]);
});
