import assert from "node:assert/strict";
import { apply, button, changedFields, dialog, fact, field, overrule } from "./dashboard.js";
import { historyEntries, nodeIds, nodeRow, percent, walkedNodes } from "./dashboard.js";
import { browserTest, eventually, expectText, expectTexts } from "./harness.js";

/** The dialog shows the server's own figure for the change, and nothing has been written. */
async function expectPreview(page, server, change) {
  const { holders_moved } = await server.call("POST", "cache/preview", change);
  const before = await fact(page, "Version").textContent();
  await expectText(dialog(page).locator(".moved"), `${percent(holders_moved)} of the keys would change holders`);
  assert.equal((await server.call("GET", "cache")).version, Number(before));
}

browserTest("adds a node after a preview", {}, async ({ page, server }) => {
  await button(page, "Add node").click();
  assert.ok(await button(page, "Apply").isDisabled());
  await field(page, "Id").fill("a");
  await expectText(dialog(page).getByRole("alert"), /already has a node/);

  const node = { id: "d", address: "10.0.0.4:6379", zone: "north", weight: 1.5 };
  for (const [label, value] of Object.entries({ Id: "d", Address: node.address, Zone: "north", Weight: "1.5" })) {
    await field(page, label).fill(value);
  }
  await expectPreview(page, server, { add: [node] });
  await expectTexts(dialog(page).locator(".transfers .node-name:nth-child(3)"), ["d", "d", "d"]);
  await apply(page);
  await expectTexts(nodeIds(page), ["a", "b", "c", "d"]);
  assert.deepEqual(await server.call("GET", "cache/nodes/d"), { ...node, state: "up", meta: {}, version: 2 });
});

browserTest("reweights a node and keeps its other fields", {}, async ({ page, server }) => {
  const before = await server.call("GET", "cache/nodes/a");
  await button(page, "Reweight a").click();
  await page.getByText("This would change nothing.").waitFor();
  assert.ok(await button(page, "Apply").isDisabled());
  await field(page, "Weight").fill("3");
  await expectPreview(page, server, { patch: { id: "a", weight: 3 } });
  await apply(page);
  assert.deepEqual(await server.call("GET", "cache/nodes/a"), { ...before, weight: 3, version: 2 });
});

browserTest("an edit sends only its own field", {}, async ({ page, server, base }) => {
  await button(page, "Reweight a").click();
  await server.call("PATCH", "cache/nodes/a", { address: "10.0.0.9:6379", meta: { owner: "ops" }, state: "down" });
  const before = await server.call("GET", "cache/nodes/a");
  await field(page, "Weight").fill("3");
  await expectTexts(changedFields(page), ["a weight 1 → 3"]);
  const sent = page.waitForRequest((request) => request.method() === "PATCH");
  await apply(page);
  assert.equal((await sent).url(), `${base}/v1/rings/cache/nodes/a`);
  assert.deepEqual((await sent).postDataJSON(), { id: "a", weight: 3 });
  assert.deepEqual(await server.call("GET", "cache/nodes/a"), { ...before, weight: 3, version: 3 });
});

browserTest("an edit does not bring back a node that has left", { failures: /404|412/ }, async ({ page, server }) => {
  await button(page, "Mark down a").click();
  await dialog(page).locator(".moved").waitFor();
  await server.call("DELETE", "cache/nodes/a");
  await button(page, "Apply").click();
  await expectText(dialog(page).getByRole("alert"), /no node "a"/);
  await expectTexts(nodeIds(page), ["b", "c"]);
});

browserTest("marks a node down and up", {}, async ({ page, server }) => {
  for (const state of ["down", "up"]) {
    await button(page, `Mark ${state} b`).click();
    await expectPreview(page, server, { patch: { id: "b", state } });
    await apply(page);
    await expectText(nodeRow(page, "b").locator(".state"), state);
  }
});

browserTest("removes a node, unless cancelled, and the others keep their colours", {}, async ({ page, server }) => {
  const hue = await nodeRow(page, "c").getAttribute("class");
  await button(page, "Remove a").click();
  await button(page, "Cancel").click();
  await button(page, "Remove b").click();
  await expectPreview(page, server, { remove: ["b"] });
  await apply(page);
  await expectTexts(nodeIds(page), ["a", "c"]);
  assert.equal(await nodeRow(page, "c").getAttribute("class"), hue);
});

const oneProvider = { cache: { algorithm: "dubbo", nodes: ["a:1"] } };

browserTest("weights are not offered where there are none", { rings: oneProvider }, async ({ page }) => {
  await expectTexts(nodeRow(page, "a:1").getByRole("button"), ["Edit", "Mark down", "Remove"]);
  await button(page, "Add node").click();
  await field(page, "Id").fill("b:1");
  assert.equal(await field(page, "Weight").count(), 0);
  await apply(page);
  await expectTexts(nodeIds(page), ["a:1", "b:1"]);
});

browserTest("says why a change is refused", { failures: /422/ }, async ({ page }) => {
  await button(page, "Reweight a").click();
  await field(page, "Weight").fill("1e12");
  await expectText(dialog(page).getByRole("alert"), /weight/i);
  assert.ok(await button(page, "Apply").isDisabled());
});

const balanced = { cache: { algorithm: "balanced", nodes: [{ id: "a", zone: "east", meta: { "k=1": "v" } }, "b"] } };

browserTest("edits an address, a zone and labels, and moves no key", { rings: balanced }, async ({ page, server }) => {
  await button(page, "Edit a").click();
  await page.getByLabel("Labels").fill("k=1=v\nrack");
  await expectText(dialog(page).getByRole("alert"), "Write the label “rack” as name=value.");
  await page.getByLabel("Labels").fill("k=1=v\nrack = r5=x");
  await field(page, "Address").fill("10.0.0.9:6379");
  await field(page, "Zone").fill("");
  await expectText(dialog(page).locator(".moved"), "0.0% of the keys would move");
  await apply(page);
  const { address, zone, meta } = await server.call("GET", "cache/nodes/a");
  assert.deepEqual([address, zone, meta], ["10.0.0.9:6379", undefined, { "k=1": "v", rack: "r5=x" }]);
});

browserTest("no edit brings a dead node back", {}, async ({ page, server }) => {
  await server.call("PUT", "cache/nodes/e", { ttl_seconds: 2, state: "down" });
  await server.call("PUT", "cache/nodes/d", { ttl_seconds: 2 });
  await expectText(nodeRow(page, "d").locator(".state"), "expired");
  await button(page, "Reweight d").click();
  await field(page, "Weight").fill("2");
  await apply(page);
  await button(page, "Mark up e").click();
  await apply(page);
  const [d, e] = await Promise.all(["d", "e"].map((id) => server.call("GET", `cache/nodes/${id}`)));
  assert.deepEqual([d.weight, d.state, e.state], [2, "expired", "expired"]);
});

const twoPages = { cache: { nodes: Array.from({ length: 25 }, (_, i) => `n${i}`) } };

browserTest("turns to the page of a new node", { rings: twoPages }, async ({ page }) => {
  await field(page, "Filter nodes").fill("n1");
  await button(page, "Add node").click();
  await field(page, "Id").fill("fresh");
  await apply(page);
  await expectTexts(nodeIds(page), ["n20", "n21", "n22", "n23", "n24", "fresh"]);
});

browserTest("a stale preview is made again, not applied", { failures: /412/ }, async ({ page, server }) => {
  await button(page, "Mark down a").click();
  await dialog(page).locator(".moved").waitFor();
  await server.call("PATCH", "cache/nodes/a", { weight: 5 });
  await expectText(fact(page, "Version"), "2");
  await button(page, "Apply").click();
  await expectText(dialog(page).getByRole("alert"), /changed since the preview, so nothing was applied/);
  await expectPreview(page, server, { patch: { id: "a", state: "down" } });
  await apply(page);
  const { weight, state } = await server.call("GET", "cache/nodes/a");
  assert.deepEqual({ weight, state }, { weight: 5, state: "down" });
});

browserTest("pages through history and rolls back after a preview", {}, async ({ page, server }) => {
  for (let i = 0; i < 10; i++) await server.call("PUT", `cache/nodes/n${i}`);
  const entries = historyEntries(page);
  await expectText(entries.first(), /^v11added n9anonymous.*current$/);
  await button(page, "Show older").click();
  await button(page, "Roll back to version 1").click();
  await expectPreview(page, server, { version: 1 });
  await apply(page);
  await expectTexts(nodeIds(page), ["a", "b", "c"]);
  await eventually(() => entries.count(), 12);
});

const HOSTILE = ["<img src=x onerror=alert(1)>", "http://a/b?c#d", "100%2F%", "缓存-1", `"]'\\`, "__proto__"];
const MARKUP = "<script>alert(1)</script>";
const hostileNodes = HOSTILE.map((id) => ({ id, zone: MARKUP, meta: { [MARKUP]: MARKUP } }));
const hostileRings = { "a/b:c": { copies: HOSTILE.length, nodes: hostileNodes } };

browserTest("hostile ids stay text and can be changed", { rings: hostileRings }, async ({ page, server }) => {
  await expectTexts(nodeIds(page), HOSTILE);
  await expectText(page.locator(".details").first(), `${MARKUP}=${MARKUP}`);
  await field(page, "Key").fill(MARKUP);
  await expectText(page.locator(".centre > span").first(), `“${MARKUP}” goes to`);
  assert.deepEqual((await walkedNodes(page)).sort(), HOSTILE.toSorted());

  for (const id of HOSTILE) {
    await button(page, `Mark down ${id}`).click();
    await expectText(dialog(page).locator(".transfers .node-name").first(), id);
    assert.equal(await page.locator("main img, main script, dialog img").count(), 0);
    await (id === HOSTILE.at(-1) ? overrule(page, "Apply") : apply(page));
    assert.equal((await server.call("GET", `a%2Fb:c/nodes/${encodeURIComponent(id)}`)).state, "down");
  }
});
