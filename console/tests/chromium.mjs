import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import process from "node:process";

/** Playwright's options for the Chromium on the PATH, kept from calling anything but loopback. */
export function launchOptions() {
  const executablePath = (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find((path) => existsSync(path));
  if (!executablePath) throw new Error("chromium is not on the PATH; install the package chromium");
  return {
    executablePath,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    ],
  };
}
