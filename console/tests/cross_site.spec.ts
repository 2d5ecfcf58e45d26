// A signed-in user visits a page of another origin, which tries to use the controller.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Page } from "@playwright/test";
import { expect, openAsAdmin, test as base } from "./fixtures";

// Another port of the same host is the hard case: it is the same site, so SameSite does not help.
const test = base.extend<{ neighbour: Page }>({
  neighbour: async ({ page, fleet }, use) => {
    const server = createServer((_, response) => {
      response.setHeader("Content-Type", "text/html").end("<title>Neighbour</title>");
    }).listen(0, "127.0.0.1");
    await once(server, "listening");
    await openAsAdmin(page, fleet);
    await page.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
    await use(page);
    server.closeAllConnections();
    server.close();
  },
});

test("another origin cannot change anything through the API", async ({ neighbour, fleet }) => {
  const url = `${fleet.url}api/v1/imports`;
  const body = "main;work=1 5\n";

  // With a header of its own the request needs a preflight, which fails.
  const withHeader = neighbour.evaluate(
    ([url, body]) =>
      fetch(url, { method: "POST", body, credentials: "include", headers: { "Sonde-Console": "1" } }),
    [url, body],
  );
  await expect(withHeader).rejects.toThrow("Failed to fetch");

  await neighbour.setContent(`<form method="post" enctype="text/plain" action="${url}">
    <input name="main;work" value="1 5"><button>Send</button></form>`);
  const answered = neighbour.waitForResponse(url);
  await neighbour.getByRole("button").click();
  const answer = await answered;
  expect((await answer.request().allHeaders()).cookie).toContain("sonde");
  expect(answer.status()).toBe(403);

  expect(await fleet.api("/sessions")).toMatchObject({ sessions: [] });
  await fleet.import("the same bytes from a script", body);
});

test("another origin cannot read the API or frame the console", async ({ neighbour, fleet }) => {
  const url = `${fleet.url}api/v1/tokens`;
  const read = neighbour.evaluate((url) => fetch(url, { credentials: "include" }), url);
  await expect(read).rejects.toThrow("Failed to fetch");

  const refused = neighbour.waitForEvent("requestfailed", (request) => request.url() === fleet.url);
  await neighbour.setContent(`<iframe src="${fleet.url}"></iframe>`);
  expect((await refused).failure()?.errorText).toBe("net::ERR_BLOCKED_BY_RESPONSE");
});

test("another origin cannot open the agents' WebSocket", async ({ neighbour, fleet }) => {
  // Scripts are not told why. A 401 would mean that only the missing token had kept it out.
  const logged = neighbour.waitForEvent("console", (line) => line.text().includes("WebSocket"));
  const outcome = await neighbour.evaluate(
    (url) =>
      new Promise((done) => {
        const socket = new WebSocket(url);
        socket.onopen = socket.onerror = (event) => done(event.type);
      }),
    `${fleet.url.replace("http", "ws")}api/v1/link`,
  );
  expect(outcome).toBe("error");
  expect((await logged).text()).toContain("response code: 403");
});
