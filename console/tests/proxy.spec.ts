import { existsSync, readFileSync } from "node:fs";
import { expect, signIn, test } from "./fixtures";
import { NGINX, startNginx } from "./nginx";

// The certificate is the one that the test has just made.
test.use({ ignoreHTTPSErrors: true });

test("the console works behind nginx under /tools/sonde/", async ({
  page,
  context,
  fleet,
  profile,
}) => {
  test.skip(!existsSync(NGINX), "needs nginx");
  const url = await startNginx(fleet, "/tools/sonde/");
  const strays: string[] = [];
  page.on("request", (request) => {
    if (!request.url().startsWith(url)) strays.push(request.url());
  });
  await signIn(page, url, fleet.adminToken, "/sessions");
  expect(await context.cookies()).toMatchObject([{ path: "/tools/sonde/api/v1", secure: true }]);

  const stacks = "main;work 5\n";
  const file = { name: "work.folded", mimeType: "text/plain", buffer: Buffer.from(stacks) };
  await page.getByLabel("Profile file").setInputFiles(file);
  await expect(profile.row("work")).toBeVisible();
  await page.reload();
  await page.getByRole("button", { name: "Export" }).click();
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Folded" }).click();
  expect(readFileSync(await (await download).path(), "utf8")).toBe(stacks);
  expect(strays).toEqual([]);
});
