import { defineConfig } from "@playwright/test";
import { launchOptions } from "./chromium.mjs";

export default defineConfig({
  outputDir: "../test-results",
  reporter: "list",
  workers: 1,
  forbidOnly: Boolean(process.env.CI),
  // Tests wait on conditions. These limits are for a machine that is busy with other tests.
  timeout: 240_000,
  expect: { timeout: 60_000 },
  use: {
    actionTimeout: 60_000,
    viewport: { width: 1280, height: 900 },
    screenshot: "only-on-failure",
    launchOptions: launchOptions(),
  },
});
