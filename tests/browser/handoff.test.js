// Followers, and the handoffs that wait for them.

import assert from "node:assert/strict";
import { button, confirm, dialog, handoff, nodeIds, toasts, whenApplicable } from "./dashboard.js";
import { browserTest, eventually, expectText, expectTexts } from "./harness.js";

/** The page may ask for the status just as the handoff ends. */
const ENDING = { failures: /404/ };

const follower = (page, id) => page.locator(".followers li").filter({ hasText: id });

async function report(server, id, version) {
  const body = JSON.stringify({ kind: "sidecar", lease_seconds: 300, number: 1, rings: { cache: version } });
  assert.ok((await fetch(`${server.url}/v1/followers/${id}`, { method: "PUT", body })).ok);
}

browserTest("lists followers with their versions", {}, async ({ page, server }) => {
  await report(server, "web-1", 1);
  await expectText(follower(page, "web-1"), "web-1 sidecarv1");
  await server.call("PUT", "cache/nodes/d");
  await expectText(follower(page, "web-1"), /v1, behind$/);
  await report(server, "web-1", 2);
  await expectText(follower(page, "web-1"), "web-1 sidecarv2");
});

browserTest("takes a handoff through each next step", ENDING, async ({ page, server }) => {
  await report(server, "web-1", 1);
  await server.call("POST", "cache/handoff", { add: ["d"], settle_seconds: 0 });
  const next = handoff(page).locator(".next");
  await expectText(next, "Next: wait for web-1 to report this phase.");
  await expectText(handoff(page), /The change: added d/);
  assert.ok(await button(page, "Switch reads").isDisabled());

  await confirm(page, "Forget web-1", "Forget");
  await expectText(next, /copy the keys that move/);
  await confirm(page, "Switch reads");
  await expectText(handoff(page), /This page shows the new side/);
  await confirm(page, "Keep the new side");
  await expectText(handoff(page).locator("[aria-current]"), "cleaning");
  await confirm(page, "End the handoff");
  await handoff(page).waitFor({ state: "hidden" });
  assert.equal((await server.call("GET", "cache")).handoff, undefined);
});

browserTest("aborts a handoff", {}, async ({ page, server }) => {
  await server.call("POST", "cache/handoff", { add: ["d"], settle_seconds: 0 });
  await confirm(page, "Abort");
  await expectText(handoff(page), /The old side is kept/);
});

browserTest(
  "a step that someone else overtook is not taken for done",
  { failures: /409/ },
  async ({ page, server }) => {
    await server.call("POST", "cache/handoff", { add: ["d"], settle_seconds: 0 });
    await button(page, "Abort").click();
    await server.call("POST", "cache/handoff/advance", { from: "copying" });
    await button(page, "Confirm").click();
    await expectText(dialog(page).getByRole("alert"), /Someone else has moved the handoff on/);
  },
);

browserTest("a step is never taken in a later handoff", ENDING, async ({ page, server }) => {
  await server.call("POST", "cache/handoff", { add: ["d"], settle_seconds: 0 });
  await button(page, "Switch reads").click();
  for (const [route, body] of [
    ["/back", { from: "copying" }],
    ["/advance", { from: "cleaning" }],
    ["", { remove: ["b"], settle_seconds: 0 }],
  ]) {
    await eventually(() => server.call("POST", `cache/handoff${route}`, body).then(Boolean, () => false), true);
  }
  await expectText(handoff(page), /removed b.*copy the keys/);
  await button(page, "Confirm").click();
  await expectText(dialog(page).getByRole("alert"), /Someone else has moved the handoff on/);
  assert.equal((await server.call("GET", "cache/handoff")).phase, "copying");
});

browserTest("in a handoff, both sides' nodes can be marked, and none reweighted", {}, async ({ page, server }) => {
  await server.call("POST", "cache/handoff", { add: ["d"] });
  await page.getByText("only on the new side").waitFor();
  assert.equal(await page.getByRole("button", { name: /^(Reweight|Remove|Add node)/ }).count(), 0);
  await confirm(page, "Mark down d", "Apply");
  assert.equal((await server.call("GET", "cache")).handoff.other_nodes[0].state, "down");
});

browserTest("a step is not taken once a node's outage has begun the phase again", {}, async ({ page, server }) => {
  await server.call("POST", "cache/handoff", { add: ["d"], settle_seconds: 0 });
  await button(page, "Switch reads").click();
  await server.call("PATCH", "cache/nodes/d", { state: "down" });
  await button(page, "Confirm").click();
  await expectText(dialog(page).getByRole("alert"), /its phase has begun again/);
  assert.equal((await server.call("GET", "cache/handoff")).phase, "copying");
});

async function chooseHandoff(page) {
  await button(page, "Remove c").click();
  await dialog(page).getByRole("checkbox", { name: "Hand off in phases" }).check();
  await dialog(page).getByLabel("Seconds that a caller").fill("0");
}

browserTest("begins a handoff from a preview", {}, async ({ page, server }) => {
  await chooseHandoff(page);
  await button(dialog(page), "Begin handoff").click();
  await expectText(handoff(page).locator(".next"), /copy the keys that move/);
  const { phase, settle_seconds } = await server.call("GET", "cache/handoff");
  assert.deepEqual([phase, settle_seconds], ["copying", 0]);
  await expectTexts(nodeIds(page), ["a", "b", "c"]);

  // A second one would be refused.
  await button(page, "Mark down a").click();
  await whenApplicable(page);
  assert.ok(await dialog(page).getByText("Hand off in phases").isHidden());
});

browserTest("a handoff whose answer was lost went through", { failures: /ERR_FAILED|412|409/ }, async ({ page }) => {
  await chooseHandoff(page);
  await page.route("**/handoff", async (route) => (await route.fetch(), route.abort()), { times: 1 });
  await button(dialog(page), "Begin handoff").click();
  await expectText(dialog(page).getByRole("alert"), /may have gone through/);
  await button(dialog(page), "Begin handoff").click();
  await expectText(toasts(page), /It went through: the handoff has begun/);
});

browserTest("another's handoff is not taken for one's own", { failures: /412|409/ }, async ({ page, server }) => {
  await chooseHandoff(page);
  await button(dialog(page), "Begin handoff").click({ trial: true });
  await server.call("POST", "cache/handoff", { add: ["d"] });
  await button(dialog(page), "Begin handoff").click();
  await expectText(dialog(page).getByRole("alert"), /nothing was applied/);
});
