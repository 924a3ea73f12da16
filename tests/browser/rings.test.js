import assert from "node:assert/strict";
import { apply, button, connection, dialog, fact, field, heading } from "./dashboard.js";
import { doubts, nodeIds, nodeRow, overrule, percent, ringNames } from "./dashboard.js";
import { browserTest, eventually, expectText, expectTexts, THREE_NODES } from "./harness.js";

browserTest("an empty server offers a sample ring", { rings: {} }, async ({ page, server }) => {
  await button(page, "Create a sample ring").click();
  await expectText(heading(page), "sample");
  const { nodes } = await server.call("GET", "sample");
  assert.ok(nodes.length >= 3);
  assert.equal((await server.call("GET", "sample/balance")).zone_skew, undefined);
  await expectTexts(
    nodeIds(page),
    nodes.map((node) => node.id),
  );
});

browserTest("creates a ring, and never over another", { failures: /412|422/ }, async ({ page, server }) => {
  await button(page, "New ring").click();
  await page.getByLabel("Algorithm").selectOption("dubbo");
  await page.getByLabel("Node ids").fill("x:1\n\n y:1 \n");
  await field(page, "Copies of a key").fill("2");
  for (const [name, refusal] of [
    ["cache", /already a ring/],
    ["..", /cannot be named/],
    ["a b", /a b/],
  ]) {
    await field(page, "Name").fill(name);
    await button(page, "Create").click();
    await expectText(dialog(page).getByRole("alert"), refusal);
  }
  await field(page, "Name").fill("blue/com.acme.Users:1.0");
  await button(page, "Create").click();

  await expectTexts(nodeIds(page), ["x:1", "y:1"]);
  await expectTexts(ringNames(page), ["blue/com.acme.Users:1.0", "cache"]);
  const { algorithm, copies } = await server.call("GET", encodeURIComponent("blue/com.acme.Users:1.0"));
  assert.deepEqual([algorithm, copies], ["dubbo", 2]);
  assert.equal((await server.call("GET", "cache")).version, 1);
});

const manyRings = Object.fromEntries(Array.from({ length: 12 }, (_, i) => [`team/${i}`, { nodes: [`node-${i}`] }]));

browserTest("lists and filters rings, each with its own address", { rings: manyRings }, async ({ page }) => {
  await field(page, "Filter rings").fill("M/1");
  await expectTexts(ringNames(page), ["team/1", "team/10", "team/11"]);
  await page.getByRole("link", { name: "team/11" }).click();
  await expectTexts(nodeIds(page), ["node-11"]);
  await page.reload();
  await expectText(heading(page), "team/11");
  await page.goBack();
  await expectTexts(nodeIds(page), ["node-0"]);
});

browserTest("shows each node's state, zone and share against its ideal", {}, async ({ page, server }) => {
  const { nodes } = await server.call("GET", "cache/balance");
  for (const [i, { id, holds, ideal }] of nodes.entries()) {
    await expectText(
      nodeRow(page, id).locator(".share"),
      new RegExp(`^holds ${percent(holds)} ideal ${percent(2 * ideal)} `),
    );
    await expectText(nodeRow(page, id).locator(".zone"), THREE_NODES.nodes[i].zone);
    await expectText(nodeRow(page, id).locator(".state"), "up");
  }
  await expectText(nodeRow(page, "a"), /10\.0\.0\.1:6379rack=r4/);
});

browserTest("follows changes, expiry, deletion and re-creation", { failures: /404/ }, async ({ page, server }) => {
  await expectText(connection(page), "Live");
  await server.call("PUT", "cache/nodes/d", { ttl_seconds: 2 });
  await expectText(nodeRow(page, "d").locator(".state"), "expired");
  await expectText(fact(page, "Nodes up"), "3 of 4");

  await server.call("DELETE", "cache");
  await page.getByText("This ring was deleted").waitFor();
  await expectTexts(nodeIds(page), []);
  await expectTexts(ringNames(page), []);
  assert.ok(await button(page, "New ring").isVisible());
  await server.call("PUT", "cache", { nodes: ["z"] });
  await expectTexts(nodeIds(page), ["z"]);
});

browserTest("ends on the last of a burst of changes", {}, async ({ page, server }) => {
  await expectText(fact(page, "Version"), "1");
  await Promise.all(Array.from({ length: 30 }, (_, i) => server.call("PUT", `cache/nodes/n${i}`)));
  await expectText(fact(page, "Nodes up"), "33 of 33");
});

browserTest("waits for a ring that is not there", { path: "/#/rings/x", failures: /404/ }, async ({ page, server }) => {
  await expectText(connection(page), "Waiting");
  await server.call("PUT", "x", {});
  await page.getByText("This ring has no nodes yet.").waitFor();
  await expectText(page.getByRole("region", { name: "Find a key" }), /No node can answer/);
});

browserTest("works behind a path prefix", { prefix: "/tools/ringway" }, async ({ page, base }) => {
  await button(page, "Remove b").click();
  await apply(page);
  await expectTexts(nodeIds(page), ["a", "c"]);
  await page.getByRole("link", { name: "API reference" }).click();
  await page.locator(".opblock").first().waitFor();
  await eventually(() => page.url(), `${base}/docs/`);
});

browserTest("a pasted list makes a node of each server", {}, async ({ page }) => {
  await button(page, "New ring").click();
  await field(page, "Name").fill("fresh");
  await page.getByLabel("Node ids").fill("a:11211, b:11211,\nc:11211,\r\n");
  await button(page, "Create").click();
  await expectTexts(nodeIds(page), ["a:11211", "b:11211", "c:11211"]);
});

const crowd = Object.fromEntries([...Array.from({ length: 55 }, (_, i) => `a${i}-db`), "db"].map((name) => [name, {}]));

browserTest("any of many rings can be found, and comes into sight", { rings: crowd }, async ({ page }) => {
  await page.getByRole("link", { name: "a53-db" }).click();
  await expectText(heading(page), "a53-db");
  assert.ok((await heading(page).boundingBox()).y > 0);
  for (const typed of ["db", "db "]) {
    await field(page, "Filter rings").fill(typed);
    await expectText(ringNames(page).first(), "db");
  }
});

browserTest("the first ring's form outlasts someone else's ring", { rings: {} }, async ({ page, server }) => {
  await button(page, "Create your own").click();
  await field(page, "Name").fill("mine");
  await server.call("PUT", "theirs", {});
  await page.locator("nav b").waitFor({ state: "attached" });
  assert.equal(await field(page, "Name").inputValue(), "mine");
  await button(page, "Create").click();
  await expectText(heading(page), "mine");
});

browserTest("deletes a ring, which can be brought back", { failures: /404/ }, async ({ page, server }) => {
  await button(page, "Delete ring").click();
  await expectText(dialog(page), /It has 3 nodes/);
  await button(dialog(page), "Delete").click();
  await button(page, "Bring it back").waitFor();
  assert.deepEqual((await (await fetch(`${server.url}/v1/rings`)).json()).rings, []);
});

const TWO = { rings: { cache: { nodes: ["a"] }, pages: { nodes: ["b"] } }, failures: /404/ };

browserTest("lists deleted rings, also when no other is left", TWO, async ({ page, server, base }) => {
  await server.call("DELETE", "pages");
  await page.getByRole("navigation").getByText("Recently deleted").click();
  await expectTexts(page.locator(".deleted a bdi"), ["pages"]);

  await server.call("DELETE", "cache");
  await page.goto(base);
  await page.getByRole("main").getByText("Recently deleted").click();
  await page.getByRole("link", { name: "pages" }).click();
  await button(page, "Bring it back").click();
  await apply(page);
  await expectTexts(page.locator(".deleted a bdi"), ["cache"]);
});

browserTest("never deletes a ring that has taken the name since", { failures: /404|410/ }, async ({ page, server }) => {
  await button(page, "Delete ring").click();
  await expectText(page.locator(":focus"), "Cancel");
  await server.call("DELETE", "cache");
  await server.call("PUT", "cache", { nodes: ["z"] });
  await button(dialog(page), "Delete").click();
  await expectText(dialog(page).getByRole("alert"), /Another ring has this name now/);
  assert.equal((await server.call("GET", "cache")).nodes[0].id, "z");
});

const ONE = { rings: { cache: { nodes: ["a"] } }, failures: /404|412/ };

browserTest("creating a ring that is there says so, though it is alike", ONE, async ({ page }) => {
  await button(page, "New ring").click();
  await field(page, "Name").fill("cache");
  await dialog(page).locator("textarea").fill("a");
  await button(page, "Create").click();
  await expectText(dialog(page).getByRole("alert"), /There is already a ring/);
});

browserTest("marking the last node down must be overruled", ONE, async ({ page, server }) => {
  await button(page, "Mark down a").click();
  await expectText(doubts(page), /every lookup would fail/);
  await overrule(page, "Apply");
  assert.equal((await server.call("GET", "cache")).nodes[0].state, "down");
});

browserTest(
  "a version that never was is unavailable",
  { ...ONE, path: "/#/rings/cache?version=9" },
  async ({ page }) => {
    await expectText(connection(page), "Unavailable");
    assert.ok(await page.getByText("as it was at version 9").isHidden());
  },
);

browserTest("only the nodes that hold a key are called copies", {}, async ({ page }) => {
  await field(page, "Nodes").fill("3");
  await expectTexts(page.locator(".stop .tag"), ["owner", "copy", "fallback"]);
});
