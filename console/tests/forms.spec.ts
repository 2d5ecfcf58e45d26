import { expect, openAsAdmin, signIn, test } from "./fixtures";
import { built, outputOf } from "./program";

test("the form previews its agents, and its curl and CLI commands start the same session", async ({
  page,
  fleet,
}) => {
  await fleet.startAgent("web-eu", { region: "eu" });
  await fleet.startAgent("web-us", { region: "us" });
  const name = "it's $no \"process\"";
  await openAsAdmin(page, fleet, "/new?duration=1s");
  await page.getByRole("textbox", { name: "Agents" }).fill("region=eu");
  await page.getByRole("combobox", { name: "Target" }).selectOption("name");
  await page.getByRole("textbox", { name: "Process name" }).fill(name);
  const preview = page.getByRole("region", { name: "Matching agents" });
  await expect(preview.getByRole("listitem")).toHaveText([/web-eu/]);

  const commands = page.getByRole("region", { name: "From a terminal" }).locator("pre");
  await expect(commands).toHaveText([/^sonde .*process/s, /^curl .*process/s]);
  const env = { SONDE_TOKEN: fleet.adminToken, PATH: `${built(".")}:${process.env.PATH}` };
  for (const command of await commands.allInnerTexts()) {
    // The CLI may wait, and then fails since no process has that name.
    await outputOf("bash", ["-c", `cd "$0"; ${command}; true`, fleet.folder], env);
  }
  await page.getByRole("button", { name: "Start session" }).click();
  await expect(page.getByRole("region", { name: "Progress" })).toBeVisible();
  const session = { agents: "region=eu", target: { name }, duration: "1s" };
  expect(await fleet.api("/sessions")).toMatchObject({ sessions: [session, session, session] });
});

for (const { kind, field, text } of [
  { kind: "schedule", field: "Every", text: "1h" },
  { kind: "trigger", field: "CPU above", text: "80%" },
]) {
  test(`a ${kind} is created, paused and deleted`, async ({ page, fleet }) => {
    const button = (name: string) => page.getByRole("button", { name });
    const textbox = (name: string) => page.getByRole("textbox", { name, exact: true });
    await openAsAdmin(page, fleet, `/${kind}s`);
    await button(`New ${kind}`).click();
    await textbox("Name").fill("watch");
    await textbox(field).fill(text);
    await textbox("Agents").fill("region=eu");
    await button(`Create ${kind}`).click();
    await button("Pause watch").click();
    await expect(button("Resume watch")).toBeVisible();
    expect(await fleet.api(`/${kind}s`)).toMatchObject({
      [`${kind}s`]: [{ name: "watch", agents: "region=eu", state: "paused" }],
    });
    await button("Delete watch").click();
    await button(`Delete ${kind}`).click();
    await expect(page.getByRole("heading", { name: `No ${kind}s yet` })).toBeVisible();
  });
}

test("a new token signs in until it is revoked, and the audit log tells of it", async ({
  page,
  fleet,
}) => {
  const button = (name: string) => page.getByRole("button", { name });
  await openAsAdmin(page, fleet, "/tokens");
  await button("New token").click();
  await page.getByRole("textbox", { name: "Name" }).fill("deputy");
  await page.getByRole("combobox", { name: "Role" }).selectOption("admin");
  await button("Create token").click();
  const token = await page.getByRole("region", { name: "The new token" }).locator("pre").innerText();
  await button("Sign out").click();
  await expect(button("Sign in")).toBeVisible();

  await signIn(page, fleet.url, token, "/tokens");
  await button("Revoke deputy").click();
  await button("Revoke token").click();
  await expect(button("Sign in")).toBeVisible();

  await openAsAdmin(page, fleet, "/audit?action=token");
  await expect(page.getByRole("row", { name: "token." })).toHaveText([
    /token\.revoke.*deputy/,
    /token\.create.*deputy/,
  ]);
});
