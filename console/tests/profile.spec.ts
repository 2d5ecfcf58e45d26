// The profile view, on imported stacks whose shares are known exactly.
import { expect, openAsAdmin, test } from "./fixtures";

const BEFORE = "main;serve;parse 40\nmain;serve;render 40\nmain;log 20\n";
const AFTER = "main;serve;parse;parse_number 30\nmain;serve;parse 35\nmain;serve;render 25\nmain;log 10\n";

test("a search gives the share that it matches, counting nested matches once", async ({
  page,
  fleet,
  profile,
}) => {
  await openAsAdmin(page, fleet, `/sessions/${await fleet.import("after", AFTER)}`);
  await profile.search.fill("parse");
  await expect(profile.matched).toHaveText(/^65(\.0)?% matched/);
  await expect(profile.row("parse_number")).toBeVisible();
  await expect(profile.row("render")).toBeHidden();
  await profile.search.fill("render|log");
  await expect(profile.matched).toHaveText(/^35(\.0)?% matched/);
  await profile.search.fill("absent(");
  await expect(profile.matched).toHaveText("No match");
});

test("zooming fetches the frames that the first answer left out", async ({
  page,
  fleet,
  profile,
}) => {
  const heavy = Array.from({ length: 50 }, (_, index) => `main;heavy_${index} 100\n`).join("");
  const id = await fleet.import("wide", `${heavy}main;light;needle 1\nmain;light 900\n`);
  await openAsAdmin(page, fleet, `/sessions/${id}?nodes=20&search=needle`);
  await expect(profile.matched).toContainText("No match");
  await profile.click("light");
  await profile.focus("needle");
});

test("a diff shows what grew and what shrank", async ({ page, fleet, profile }) => {
  await fleet.import("before", BEFORE);
  await openAsAdmin(page, fleet, `/sessions/${await fleet.import("after", AFTER)}`);
  await page.getByRole("button", { name: "Compare" }).click();
  await page.getByRole("button", { name: "before" }).click();
  await expect(profile.row("parse_number")).toContainText("+30.00 pt");
  await expect(profile.row("render")).toContainText("−15.00 pt");
  await profile.focus("parse");
  await expect(profile.status).toContainText("change +25.00 pt");
});

test("a link gives the same view after a reload, and after signing in anew", async ({
  page,
  context,
  fleet,
  profile,
}) => {
  await openAsAdmin(page, fleet, `/sessions/${await fleet.import("after", AFTER)}`);
  await profile.invert.check();
  await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
  await profile.click("render");
  await profile.row("render").getByRole("button").click();
  await page.getByRole("combobox", { name: "Colour" }).selectOption("kind");
  const expectView = async () => {
    await expect(profile.invert).toBeChecked();
    await expect(profile.search).toHaveValue("^render$");
    await expect(profile.zoomed).toHaveText("render");
    await expect(page.getByRole("combobox", { name: "Colour" })).toHaveValue("kind");
    await expect(page.getByRole("table", { name: "Callers" })).toContainText("serve");
  };
  await expectView();
  await page.reload();
  await expectView();

  const route = new URL(page.url()).hash.slice(1);
  await page.goto("about:blank");
  await context.clearCookies();
  await openAsAdmin(page, fleet, route);
  await expectView();
});

test("a dropped file is imported, and one that is no profile is explained", async ({
  page,
  fleet,
  profile,
}) => {
  const drop = async (name: string, text: string) => {
    const dataTransfer = await page.evaluateHandle(
      ([name, text]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([text], name));
        return transfer;
      },
      [name, text],
    );
    // The page listens once it has been painted, and shows that it does.
    await expect(async () => {
      await page.dispatchEvent("main", "dragover", { dataTransfer });
      expect(await page.getByText("Drop the profile").isVisible()).toBe(true);
    }).toPass();
    await page.dispatchEvent("main", "drop", { dataTransfer });
  };
  await openAsAdmin(page, fleet, "/sessions");
  await drop("letter.txt", "Dear reader,\nthis is no profile.\n");
  await expect(page.getByRole("alert")).toContainText("not imported");

  await drop("checkout.folded", BEFORE);
  await expect(page.getByRole("heading", { name: "checkout.folded" })).toBeVisible();
  await expect(profile.row("log")).toContainText(/20(\.0)?%/);
  expect(await fleet.api("/sessions")).toMatchObject({
    sessions: [{ origin: { name: "checkout.folded" } }],
  });
});
