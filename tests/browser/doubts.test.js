// Writes that the server takes for mistakes.

import assert from "node:assert/strict";
import { button, consent, dialog, doubts, fact, field, nodeIds, overrule } from "./dashboard.js";
import { browserTest, eventually, expectText, expectTexts } from "./harness.js";

const PASTED = "10.0.0.1:11211:1 shard-a";
const oneNode = { cache: { nodes: ["a"] } };

/** The query of each write that the page sends from now on. */
function recordWrites(page) {
  const queries = [];
  page.on("request", (request) => {
    const { pathname, search } = new URL(request.url());
    if (request.method() !== "GET" && !pathname.endsWith("/preview")) queries.push(search);
  });
  return queries;
}

async function startRing(page, ids) {
  await button(page, "New ring").click();
  await field(page, "points").waitFor();
  await field(page, "Name").fill("fresh");
  await page.getByLabel("Node ids").fill(ids.join("\n"));
}

browserTest("a preview's doubts hold the write back until they are overruled", {}, async ({ page, server }) => {
  const writes = recordWrites(page);
  await button(page, "Add node").click();
  await field(page, "Id").fill(PASTED);
  await field(page, "Zone").fill("East");
  const expected = (await server.call("POST", "cache/preview", { add: [{ id: PASTED, zone: "East" }] })).doubts;
  assert.equal(expected.length, 2);
  await expectTexts(
    doubts(page),
    expected.map((doubt) => doubt[0].toUpperCase() + doubt.slice(1)),
  );
  assert.ok(await button(page, "Apply anyway").isDisabled());
  await field(page, "Id").press("Enter");
  await consent(page).check();
  await consent(page).uncheck();
  assert.ok(await button(page, "Apply anyway").isDisabled());

  await overrule(page, "Apply");
  await expectTexts(nodeIds(page), ["a", "b", "c", PASTED]);
  assert.deepEqual(writes, ["?force=true"]);
});

browserTest("an edit withdraws consent, and a corrected write is not forced", {}, async ({ page }) => {
  const writes = recordWrites(page);
  await button(page, "Add node").click();
  await field(page, "Id").fill(PASTED);
  await consent(page).check();
  await field(page, "Id").fill("shard\u200b-a");
  await expectText(doubts(page), /U\+200B/);
  assert.ok(await button(page, "Apply anyway").isDisabled());

  await consent(page).check();
  await field(page, "Id").fill("shard-a");
  await button(page, "Apply").click();
  await expectTexts(nodeIds(page), ["a", "b", "c", "shard-a"]);
  assert.deepEqual(writes, [""]);
});

browserTest("a stale preview withdraws consent", { rings: oneNode, failures: /412/ }, async ({ page, server }) => {
  await button(page, "Remove a").click();
  await expectText(doubts(page), /no node to answer/);
  await consent(page).check();
  await server.call("PATCH", "cache/nodes/a", { weight: 2 });
  await button(page, "Apply anyway").click();
  await expectText(dialog(page).getByRole("alert"), /nothing was applied/);
  assert.ok(await button(page, "Apply anyway").isDisabled());
  await overrule(page, "Apply");
  await expectText(fact(page, "Nodes up"), "0 of 0");
});

const emptyPool = { cache: { algorithm: "twemproxy" } };

browserTest("a patch and a rollback can be overruled too", { rings: emptyPool }, async ({ page, server }) => {
  await server.call("PATCH", "cache/nodes", {
    add: [
      { id: "a", weight: 1024 },
      { id: "b", weight: 1024 },
    ],
  });
  await button(page, "Reweight a").click();
  await field(page, "Weight").fill("1");
  await expectText(doubts(page), /would get no point/);
  await overrule(page, "Apply");
  assert.equal((await server.call("GET", "cache/nodes/a")).weight, 1);

  await button(page, "Roll back to version 1").click();
  await expectText(doubts(page), /no node to answer/);
  await overrule(page, "Apply");
  await expectText(fact(page, "Nodes up"), "0 of 0");
});

browserTest("doubts that only the write raises are shown", { rings: oneNode, failures: /409/ }, async (context) => {
  const { page } = context;
  // As when an older replica made the preview.
  await page.route("**/preview", async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, json: { ...(await response.json()), doubts: [] } });
  });
  await button(page, "Add node").click();
  await field(page, "Id").fill("b:11211,");
  await button(page, "Apply").click();
  await expectText(doubts(page), /comma/);
  await overrule(page, "Apply");
  await expectText(fact(page, "Nodes up"), "2 of 2");
});

browserTest("a new ring's doubts stay text, and yield to the keyboard", { failures: /409/ }, async ({ page }) => {
  const ids = ["<img src=x onerror=alert(1)>;", PASTED];
  const writes = recordWrites(page);
  await startRing(page, ids);
  await button(page, "Create").dblclick();
  await eventually(() => doubts(page).count(), 2);
  await expectText(doubts(page).first(), /<img src=x onerror=alert\(1\)>;/);
  assert.equal(await dialog(page).locator("img").count(), 0);
  assert.ok(await button(page, "Create anyway").isDisabled());
  assert.ok(!writes.includes("?force=true"));

  await dialog(page).getByRole("region", { name: "Doubts" }).focus();
  for (const key of ["Tab", "Space", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await expectTexts(nodeIds(page), ids);
});

browserTest("doubts about an earlier text cannot be overruled", { failures: /409/ }, async ({ page }) => {
  await startRing(page, [PASTED]);
  await page.route(
    "**/rings/fresh",
    async (route) => {
      await page.getByLabel("Node ids").fill("a;b;c");
      await route.continue();
    },
    { times: 1 },
  );
  await button(page, "Create").click();
  await expectText(dialog(page).getByRole("alert"), /the form has changed/);
  assert.equal(await consent(page).count(), 0);
  await button(page, "Create").click();
  await expectText(doubts(page), /a;b;c/);
  assert.equal(await page.evaluate(() => document.activeElement.ariaLabel), "Doubts");
});
