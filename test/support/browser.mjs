// Opens reports in the Chromium on the PATH, as a reader would: from a file.
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { which } from "./services/availability.mjs";

export const launch = () =>
  chromium.launch({ executablePath: which("chromium"), args: ["--disable-background-networking"] });

/**
 * `problems` collects whatever a report must never cause: console errors and warnings, which include breaches of its
 * policy, uncaught errors, dialogs, and requests for anything but the file.
 *
 * @param {import("playwright-core").Browser} browser
 * @param {string} path
 * @param {import("playwright-core").BrowserContextOptions & { hash?: string }} [options]
 */
export async function openReport(browser, path, { hash = "", ...options } = {}) {
  const page = await browser.newPage({ viewport: { width: 1366, height: 768 }, offline: true, ...options });
  const url = pathToFileURL(path).href;
  const problems = [];
  page.on("console", (message) => /error|warning/.test(message.type()) && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(String(error)));
  page.on("dialog", (dialog) => (problems.push(`dialog: ${dialog.message()}`), dialog.dismiss()));
  page.on("request", (request) => {
    if (request.url() !== url && !request.url().startsWith("data:")) problems.push(`request: ${request.url()}`);
  });
  await page.goto(url + hash);
  return { page, problems };
}
