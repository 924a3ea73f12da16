// Gives each test its own server and page, and fails it if the page misbehaved on the way.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { startProxy, startServer } from "./server.js";

const TIMEOUT_MS = 20_000;
/** Without these, Chromium calls home. */
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** These are how the page learns that a ring is not a circle, or changed just before a preview. */
const ROUTINE_REFUSALS = /\/points\?.* status of 422|\/preview .* status of 412/;

function findChromium() {
  const candidates = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  return process.env.RINGWAY_CHROMIUM || candidates.find(existsSync) || assert.fail("set RINGWAY_CHROMIUM");
}

const browser = await chromium.launch({ executablePath: findChromium(), args: FLAGS });
after(() => browser.close());

export const THREE_NODES = {
  mode: "cache",
  copies: 2,
  nodes: [
    { id: "a", address: "10.0.0.1:6379", zone: "east", meta: { rack: "r4" } },
    { id: "b", zone: "east" },
    { id: "c", zone: "west", weight: 2 },
  ],
};

async function collectFaults(page, origin, expectedFailures) {
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => {
    const isRoutine = ROUTINE_REFUSALS.test(`${message.location().url} ${message.text()}`);
    const isExpected =
      message.text().startsWith("Failed to load resource") && (isRoutine || expectedFailures?.test(message.text()));
    if (message.type() === "error" && !isExpected) faults.push(`${message.text()} at ${message.location().url}`);
  });
  page.on("request", (request) => {
    const url = new URL(request.url());
    if (url.protocol !== "data:" && url.origin !== origin) faults.push(`a request to ${url}`);
  });
  await page.addInitScript(() =>
    addEventListener("securitypolicyviolation", (event) => console.error(`violated ${event.violatedDirective}`)),
  );
  return faults;
}

/**
 * Options: `rings` to create, by name; `withTokens`; a `prefix` to serve behind; the `path` to open; the browser's
 * `device` settings; and `failures`, which matches the failed requests that the test brings about on purpose.
 */
export function browserTest(name, options, body) {
  const { rings = { cache: THREE_NODES }, withTokens, prefix, path = "/", device, failures } = options;
  test(name, async (t) => {
    const server = await startServer(t, { withTokens });
    for (const [ring, definition] of Object.entries(rings)) {
      // Some tests want odd ids.
      await server.call("PUT", `${encodeURIComponent(ring)}?force=true`, definition);
    }
    const base = prefix ? await startProxy(t, server, prefix) : server.url;
    const context = await browser.newContext({ viewport: { width: 1280, height: 900 }, ...device });
    try {
      const page = await context.newPage();
      page.setDefaultTimeout(TIMEOUT_MS);
      const faults = await collectFaults(page, new URL(base).origin, failures);
      await page.goto(base + path);
      await body({ page, server, base, t });
      assert.deepEqual(faults, []);
    } finally {
      await context.close();
    }
  });
}

/** Waits until `read` gives the expected value, or text that matches it if it is a pattern. */
export async function eventually(read, expected) {
  for (const deadline = Date.now() + TIMEOUT_MS; ; await sleep(40)) {
    const actual = await read();
    try {
      return expected instanceof RegExp ? assert.match(actual, expected) : assert.deepEqual(actual, expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

export const expectText = (locator, expected) => eventually(() => locator.textContent(), expected);

export const expectTexts = (locator, expected) => eventually(() => locator.allTextContents(), expected);
