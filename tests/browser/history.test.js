// What each version changed, and the way back to a deleted ring.

import assert from "node:assert/strict";
import { apply, button, changedFields, connection, dialog, fact, historyEntries, nodeIds } from "./dashboard.js";
import { browserTest, eventually, expectText, expectTexts, THREE_NODES } from "./harness.js";

browserTest("history and previews give each changed field, old and new", {}, async ({ page, server }) => {
  const a = { id: "a", address: "10.0.0.9:6379", weight: 3, meta: { "<b>": "<img src=x>" } };
  await server.call("PUT", "cache", { copies: 3, nodes: [a, ...THREE_NODES.nodes.slice(1)] });
  const changes = [
    ["the ring copies", "2", "3"],
    ["a address", "10.0.0.1:6379", "10.0.0.9:6379"],
    ["a weight", "1", "3"],
    ["a zone", "east", "none"],
    ["a meta.<b>", "none", "<img src=x>"],
    ["a meta.rack", "r4", "none"],
  ];
  await button(page, "Details of version 2").click();
  await expectTexts(
    changedFields(historyEntries(page)),
    changes.map(([field, from, to]) => `${field} ${from} → ${to}`),
  );
  assert.equal(await button(page, "Details of version 1").count(), 0);
  await button(page, "Roll back to version 1").click();
  await expectTexts(
    changedFields(dialog(page)),
    changes.map(([field, from, to]) => `${field} ${to} → ${from}`),
  );
});

browserTest("details are fetched once, and outlast live updates", {}, async ({ page, server }) => {
  let diffs = 0;
  page.on("request", (request) => (diffs += request.url().includes("/diff?")));
  await server.call("PATCH", "cache/nodes/a", { weight: 2 });
  await button(page, "Details of version 2").press("Enter");
  await expectTexts(changedFields(page), ["a weight 1 → 2"]);
  await server.call("PATCH", "cache/nodes/a", { weight: 3 });
  await button(page, "Details of version 3").waitFor();
  await expectTexts(changedFields(page), ["a weight 1 → 2"]);
  await page.keyboard.press("Enter");
  await expectTexts(changedFields(page), []);
  await page.keyboard.press("Enter");
  await expectTexts(changedFields(page), ["a weight 1 → 2"]);
  assert.equal(diffs, 1);
});

browserTest("details that failed are asked for again", { failures: /net::ERR_/ }, async ({ page, server }) => {
  await server.call("PATCH", "cache/nodes/a", { weight: 2 });
  await page.route("**/diff?*", (route) => route.abort(), { times: 1 });
  await button(page, "Details of version 2").click();
  await page.getByText("The server cannot be reached.").waitFor();
  await button(page, "Try again").click();
  await expectTexts(changedFields(page), ["a weight 1 → 2"]);
});

const weighing = (weight) => ({ nodes: Array.from({ length: 25 }, (_, i) => ({ id: `n${i}`, weight })) });

browserTest("a long list of fields is cut until asked for", { rings: { cache: weighing(1) } }, async (context) => {
  const { page, server } = context;
  await server.call("PUT", "cache", weighing(2));
  await button(page, "Roll back to version 1").click();
  await eventually(() => changedFields(page).count(), 10);
  await button(page, "Show 15 more fields").click();
  await eventually(() => changedFields(page).count(), 25);
});

browserTest("brings a deleted ring back", { failures: /404/ }, async ({ page, server }) => {
  await server.call("PUT", "cache/nodes/d");
  await expectText(fact(page, "Version"), "2");
  await server.call("DELETE", "cache");
  await button(page, "Bring it back").waitFor();
  await page.reload();
  await button(page, "Bring it back").click();
  await apply(page);
  await expectTexts(nodeIds(page), ["a", "b", "c", "d"]);
  await button(page, "Bring it back").waitFor({ state: "detached" });
  await button(page, "Roll back to version 1").waitFor();
});

browserTest("never brings a ring back over a new one", { failures: /404|412/ }, async ({ page, server }) => {
  await expectText(fact(page, "Version"), "1");
  await server.call("DELETE", "cache");
  await button(page, "Bring it back").click();
  await dialog(page).locator(".moved").waitFor();
  await server.call("PUT", "cache", { nodes: ["z"] });
  await button(page, "Apply").click();
  await expectText(dialog(page).getByRole("alert"), /nothing was applied\. There is a ring named “cache” again/);
  assert.ok(await button(page, "Apply").isDisabled());
  await expectTexts(nodeIds(page), ["z"]);
});

browserTest("opens a past version, and rolls back from it", {}, async ({ page, server }) => {
  await server.call("DELETE", "cache/nodes/a");
  await page.getByRole("link", { name: "Open version 1" }).click();
  await page.getByText("This is the ring as it was at version 1.").waitFor();
  await page.reload();
  await expectTexts(nodeIds(page), ["a", "b", "c"]);
  assert.equal(await page.getByRole("button", { name: /^(Add node|Remove|Settings)/ }).count(), 0);
  await button(page, "Roll back to version 1").click();
  await apply(page);
  await expectText(connection(page), "Live");
  await expectText(fact(page, "Version"), "3");
});

browserTest("filters to operators' changes, each with only its own details", {}, async ({ page, server }) => {
  await server.call("PUT", "cache/nodes/d", { ttl_seconds: 600 });
  await server.call("PATCH", "cache/nodes/a", { address: "10.0.0.9:6379" });
  const versions = historyEntries(page).locator("> b");
  await expectTexts(versions, ["v3", "v2", "v1"]);
  await page.getByLabel("Operators' changes only").check();
  await expectTexts(versions, ["v3", "v1"]);
  await button(page, "Details of version 3").click();
  await expectText(historyEntries(page).locator(".moved"), /^0.0% /);
});

browserTest("details give the doubts that were overruled", {}, async ({ page, server }) => {
  await server.call("PATCH", "cache/nodes?force=true", { add: ["d;"] });
  await button(page, "Details of version 2").click();
  await expectText(historyEntries(page).locator(".notice").last(), /"d;" has a comma or semicolon at one end/);
});

const MANY = { rings: { cache: { nodes: Array.from({ length: 200 }, (_, i) => `n${i}`) } }, failures: /412/ };

browserTest("rolls back although a node has registered since the preview", MANY, async ({ page, server }) => {
  await server.call("PATCH", "cache/nodes/n0", { weight: 2 });
  await button(page, "Roll back to version 1").click();
  await dialog(page).locator(".moved").waitFor();
  await server.call("PUT", "cache/nodes/newcomer", { ttl_seconds: 600 });
  await apply(page);
  assert.equal((await server.call("GET", "cache/nodes/n0")).weight, 1);
});
