import { expect, test } from "./fixtures";

test("the content security policy stops an inline script, and a test would notice", async ({
  page,
  fleet,
  faults,
}) => {
  const policy = (await page.goto(fleet.url))?.headers()["content-security-policy"];
  expect(policy).toContain("default-src 'none'");
  expect(policy).not.toMatch(/unsafe|\*|https?:/);

  await page.evaluate(() => {
    const script = document.createElement("script");
    script.text = "document.body.dataset.ran = 'yes'";
    document.body.append(script);
  });
  await expect.poll(() => faults).toEqual(["CSP violation: script-src-elem inline"]);
  await expect(page.locator("body")).not.toHaveAttribute("data-ran");
  faults.length = 0;
});
