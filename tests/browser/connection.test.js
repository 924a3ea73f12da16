// A server that is slow, silent or away.

import assert from "node:assert/strict";
import { apply, button, connection, dialog, fact, field, heading } from "./dashboard.js";
import { nodeIds, toasts, walkedNodes, whenApplicable } from "./dashboard.js";
import { browserTest, eventually, expectText, expectTexts } from "./harness.js";

const OFFLINE = { failures: /net::ERR_|50[23]|4(04|12)/ };

/** Gives the page's next write to `handle`. */
async function onNextWrite(page, handle) {
  let isTaken = false;
  await page.route("**/v1/rings/**", (route) => {
    const request = route.request();
    if (isTaken || request.method() === "GET" || request.url().endsWith("/preview")) return route.fallback();
    isTaken = true;
    return handle(route);
  });
}

const loseAnswer = (page) => onNextWrite(page, (route) => route.fetch().then(() => route.abort()));

async function fillNewRing(page) {
  await button(page, "New ring").click();
  await field(page, "Name").fill("fresh");
  await page.getByLabel("Node ids").fill("x");
  await field(page, "points").waitFor();
}

browserTest("says loudly that the server is away, and reconnects", OFFLINE, async ({ page, server }) => {
  await expectTexts(nodeIds(page), ["a", "b", "c"]);
  await server.stop();
  await expectText(connection(page), "Reconnecting");
  await page.getByRole("alert").getByText("What you see may be out of date.").waitFor();
  await server.restart();
  await server.call("DELETE", "cache/nodes/b");
  await expectTexts(nodeIds(page), ["a", "c"]);
  await expectText(connection(page), "Live");
  assert.ok(await page.getByText("out of date").isHidden());
});

browserTest("a paused server is not live, and no old answer stands for a new key", {}, async ({ page, server }) => {
  await page.locator(".steps").waitFor();
  server.pause();
  await field(page, "Key").fill("other");
  await page.getByText("Waiting for the server…").waitFor();
  assert.deepEqual(await walkedNodes(page), []);
  await expectText(page.locator(".centre"), "3 nodes");
  await expectText(connection(page), "No answer");
  server.resume();
  await expectText(page.locator(".centre"), /^“other” goes to/);
  await expectText(connection(page), "Live");
});

browserTest("a slow write shows that it is busy, and its outcome after Close", {}, async ({ page, server }) => {
  await button(page, "Remove a").click();
  await whenApplicable(page);
  server.pause();
  await button(page, "Apply").click();
  assert.ok(await button(page, "Working…").isDisabled());
  await button(page, "Close").click();
  await expectText(toasts(page), "Remove a: still waiting for the server…");
  server.resume();
  await expectText(toasts(page), "Version 2: removed a");
});

browserTest("a failure after Close stays until it is dismissed", { failures: /422/ }, async ({ page }) => {
  await fillNewRing(page);
  await field(page, "Name").fill("a b");
  const held = new Promise((resolve) => onNextWrite(page, resolve));
  await button(page, "Create").click();
  await button(page, "Close").click();
  await (await held).continue();
  await expectText(toasts(page), /^New ring: .*"a b".*Dismiss$/);
  await button(page, "Dismiss").click();
  await expectText(toasts(page), "");
});

const WRITES = {
  "a removal": [(page) => button(page, "Remove a").click(), "Apply"],
  "a new node": [
    (page) =>
      button(page, "Add node")
        .click()
        .then(() => field(page, "Id").fill("d")),
    "Apply",
  ],
  "a new ring": [fillNewRing, "Create"],
};

for (const [name, [open, action]] of Object.entries(WRITES)) {
  browserTest(`repeating a write whose answer was lost says it went through: ${name}`, OFFLINE, async ({ page }) => {
    await loseAnswer(page);
    await open(page);
    await button(page, action).click();
    await expectText(dialog(page).getByRole("alert"), /may have gone through/);
    await button(page, action).click();
    await expectText(toasts(page), /^It went through/);
    await dialog(page).waitFor({ state: "detached" });
  });
}

browserTest("repeating a write that never arrived makes it", OFFLINE, async ({ page }) => {
  await onNextWrite(page, (route) => route.fulfill({ status: 502, body: "<h1>Bad Gateway</h1>" }));
  await button(page, "Remove a").click();
  await button(page, "Apply").click();
  await expectText(dialog(page).getByRole("alert"), /answered 502\. The change may have gone through/);
  await apply(page);
  await expectTexts(nodeIds(page), ["b", "c"]);
});

browserTest("a failed lookup or preview can be tried again", OFFLINE, async ({ page }) => {
  await page.locator(".steps").waitFor();
  await page.route("**/lookup-list?*", (route) => route.abort());
  await field(page, "Key").fill("other");
  await page.getByText("The server cannot be reached.").waitFor();
  await page.unroute("**/lookup-list?*");
  await button(page, "Try again").click();
  await expectText(page.locator(".centre"), /^“other” goes to/);

  await page.route("**/preview", (route) => route.abort(), { times: 1 });
  await button(page, "Remove a").click();
  await button(page, "Try again").click();
  await apply(page);
  await expectTexts(nodeIds(page), ["b", "c"]);
});

browserTest("a hidden tab asks nothing, and catches up when shown", {}, async ({ page, server }) => {
  const setHidden = (value) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);
  await page.locator(".steps").waitFor();
  await setHidden(true);
  await page.waitForTimeout(500);
  await server.call("DELETE", "cache/nodes/a");
  await page.waitForTimeout(2000);
  assert.equal(await fact(page, "Version").textContent(), "1");
  await setHidden(false);
  await expectTexts(nodeIds(page), ["b", "c"]);
});

browserTest("more tabs than the browser has connections all stay live", {}, async ({ page, server, base }) => {
  const tabs = [page];
  while (tabs.length < 8) {
    tabs.push(await page.context().newPage());
    await tabs.at(-1).goto(`${base}/`);
    await expectText(heading(tabs.at(-1)), "cache");
  }
  await server.call("DELETE", "cache/nodes/a");
  for (const tab of tabs) await eventually(() => fact(tab, "Version").textContent(), "2");
});
