import { expect, openAsAdmin, signIn, test } from "./fixtures";

test("a wrong token is refused with the reason", async ({ page, fleet }) => {
  await page.goto(fleet.url);
  await page.getByLabel("Token", { exact: true }).fill("not-a-token");
  await page.getByRole("button", { name: "Sign in" }).click();
  await expect(page.getByRole("alert")).toContainText("does not know the token");
});

test("scripts see neither cookie nor token, and signing out ends the cookie", async ({
  page,
  context,
  fleet,
}) => {
  await openAsAdmin(page, fleet);
  const cookies = await context.cookies();
  expect(cookies).toMatchObject([{ httpOnly: true, sameSite: "Strict" }]);
  const stored = await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]));
  expect(stored + cookies[0].value + page.url()).not.toContain(fleet.adminToken);

  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByLabel("Token", { exact: true })).toBeVisible();
  await context.addCookies(cookies);
  await page.reload();
  await expect(page.getByLabel("Token", { exact: true })).toBeVisible();
});

test("a one-time link opens its session once", async ({ page, context, fleet }) => {
  const id = await fleet.import("checkout", "main;work 5\n");
  const link = await fleet.sonde("console", "--controller", fleet.url, "--session", id);
  await page.goto(link);
  await expect(page.getByRole("application", { name: "Flame graph" })).toBeVisible();
  expect(page.url()).toContain(`#/sessions/${id}`);
  expect(page.url()).not.toContain("code=");

  await context.clearCookies();
  const stranger = await context.newPage();
  await stranger.goto(link);
  await expect(stranger.getByRole("alert")).toContainText("this link has been used");
  expect(await context.cookies()).toEqual([]);
});

test("a viewer sees none of the controls that an admin sees", async ({ page, fleet }) => {
  await fleet.startAgent("web-1");
  const later = ["--name", "none", "--start-at", "+1d"];
  const waiting = await fleet.sonde("session", "start", ...later);
  const viewer = await fleet.sonde("token", "create", "--role", "viewer");
  const link = (name: string) => page.getByRole("link", { name, exact: true });
  const button = (name: string | RegExp) => page.getByRole("button", { name, exact: true });
  const pages = [
    {
      route: "/agents/web-1",
      loaded: page.getByText("PID", { exact: true }),
      controls: [button("Profile"), link("New session"), link("Tokens"), link("Audit log")],
    },
    { route: "/sessions", loaded: page.getByRole("table"), controls: [button(/Import/)] },
    {
      route: `/sessions/${waiting}`,
      loaded: page.getByRole("list", { name: "Runs" }),
      controls: [button("Cancel session")],
    },
    { route: "/new", loaded: page.getByRole("heading").first(), controls: [button("Start session")] },
  ];

  for (const token of [fleet.adminToken, viewer]) {
    await signIn(page, fleet.url, token);
    for (const { route, loaded, controls } of pages) {
      await page.goto(`${fleet.url}#${route}`);
      await expect(loaded).toBeVisible();
      for (const control of controls) {
        await expect(control.first()).toBeVisible({ visible: token !== viewer });
      }
    }
    await button("Sign out").click();
    await expect(page.getByLabel("Token", { exact: true })).toBeVisible();
  }
});
