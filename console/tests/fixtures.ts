import { test as base, expect, type Page } from "@playwright/test";
import { Fleet } from "./fleet";
import { ProfilePage } from "./profile_page";

export { expect };

interface Fixtures {
  /** A controller of the test's own, with no agents yet. */
  fleet: Fleet;
  /** What no page may cause. A test fails if any of it is left here at its end. */
  faults: string[];
  profile: ProfilePage;
}

const isLocal = (url: URL) =>
  ["file:", "data:", "blob:"].includes(url.protocol) || url.hostname === "127.0.0.1";

export const test = base.extend<Fixtures>({
  fleet: async ({}, use, info) => {
    const fleet = new Fleet();
    try {
      await fleet.startController();
      await use(fleet);
    } finally {
      if (info.status !== info.expectedStatus) await info.attach("logs", { body: fleet.logs });
      await fleet.stop();
    }
  },

  profile: ({ page }, use) => use(new ProfilePage(page)),

  faults: [
    async ({ context }, use) => {
      const faults: string[] = [];
      context.on("weberror", (error) => faults.push(`page error: ${error.error().stack}`));
      context.on("request", (request) => {
        if (!isLocal(new URL(request.url()))) faults.push(`outside request: ${request.url()}`);
      });
      await context.exposeFunction("reportFault", (fault: string) => faults.push(fault));
      await context.addInitScript(`addEventListener("securitypolicyviolation", (event) =>
        reportFault("CSP violation: " + event.effectiveDirective + " " + event.blockedURI))`);
      await use(faults);
      expect(faults).toEqual([]);
    },
    { auto: true },
  ],
});

export function skipWithoutRoot(): void {
  test.skip(process.getuid?.() !== 0, "needs root to sample");
}

/** Opens a route of the console at `url`, and signs in through the form. */
export async function signIn(page: Page, url: string, token: string, route = ""): Promise<void> {
  await page.goto(`${url}#${route}`);
  await page.getByLabel("Token", { exact: true }).fill(token);
  await page.getByRole("button", { name: "Sign in" }).click();
  await expect(page.getByRole("button", { name: "Sign out" })).toBeVisible();
}

export function openAsAdmin(page: Page, fleet: Fleet, route = ""): Promise<void> {
  return signIn(page, fleet.url, fleet.adminToken, route);
}
