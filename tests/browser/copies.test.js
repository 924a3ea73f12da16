// The figures of a ring that keeps each key on several nodes.

import assert from "node:assert/strict";
import { button, dialog, fact, historyEntries, nodeIds, nodeRow, percent } from "./dashboard.js";
import { browserTest, expectText, expectTexts } from "./harness.js";

const zoned = (zones) => ({ copies: 2, nodes: [...zones].map((zone, i) => ({ id: `n${i}`, zone })) });
const SKEW = /^Copies go to different zones first, so every key has one in zone "b"/;

browserTest("leads with what each node holds", { rings: { cache: zoned("aaab") } }, async ({ page, server }) => {
  for (const { id, share, holds } of (await server.call("GET", "cache/balance")).nodes) {
    const figures = new RegExp(`^holds ${percent(holds)} ideal 50.0% .* owns ${percent(share)}$`);
    await expectText(nodeRow(page, id).locator(".share"), figures);
  }
  await expectText(fact(page, "Busiest node"), "+100% vs ideal");
  await page.getByLabel("Nodes", { exact: true }).getByText(SKEW).waitFor();
  await nodeRow(page, "n3").hover();
  await expectText(page.locator(".centre"), /^n3holds 100.0% of the keysand owns 2\d\.\d%$/);

  await server.call("PUT", "cache", zoned("aabb"));
  await page.getByText(SKEW).waitFor({ state: "detached" });
});

browserTest("sorts by what is held", { rings: { cache: zoned("aaaaaaab") } }, async ({ page }) => {
  await page.getByLabel("Order of nodes").selectOption("Busiest first");
  await expectText(nodeIds(page).first(), "n7");
});

const lopsided = { cache: { copies: 2, nodes: ["a", "b", { id: "c", weight: 8 }, { id: "d", state: "down" }] } };

browserTest("no node's ideal is over one copy of every key", { rings: lopsided }, async ({ page, server }) => {
  const expectIdeals = async (ideals) => {
    for (const [id, ideal] of Object.entries(ideals)) await expectText(nodeRow(page, id).locator(".share"), ideal);
  };
  await expectIdeals({ a: /ideal 50.0%/, b: /ideal 50.0%/, c: /ideal 100.0%/, d: /takes no keys/ });
  await server.call("PUT", "cache", { copies: 5 });
  await expectIdeals({ a: /ideal 100.0% \(0%\)/, c: /ideal 100.0% \(0%\)/, d: /takes no keys/ });
});

browserTest("shows copies that move while no owner does", { rings: { cache: zoned("aaab") } }, async (context) => {
  const { page, server } = context;
  await server.call("PUT", "cache", zoned("aaaa"));
  const { holders_moved } = await server.call("GET", "cache/diff?from=1");
  assert.ok(holders_moved > 0.3);

  await button(page, "Details of version 2").click();
  const entry = historyEntries(page).first();
  await expectText(entry.locator(".moved"), `${percent(holders_moved)} of the keys changed holders`);
  await expectText(entry.locator(".owners"), "0.0% of the keys changed owner");
  await page.getByText(SKEW).waitFor({ state: "hidden" });

  await button(page, "Roll back to version 1").click();
  await expectText(dialog(page).locator(".moved"), `${percent(holders_moved)} of the keys would change holders`);
  await expectText(dialog(page).locator(".owners"), "0.0% of the keys would change owner");
  await dialog(page).getByText(SKEW).waitFor();
});

browserTest("one copy needs only one figure", { rings: { cache: { nodes: ["a", "b"] } } }, async ({ page, server }) => {
  const { nodes, max_load } = await server.call("GET", "cache/balance");
  await expectText(nodeRow(page, "a").locator(".share"), new RegExp(`^${percent(nodes[0].share)} ideal 50.0% \\S+$`));
  await expectText(fact(page, "Busiest node"), `+${Math.round(100 * (max_load - 1))}% vs ideal`);
  await button(page, "Remove a").click();
  await expectText(dialog(page).locator(".moved"), `${percent(nodes[0].share)} of the keys would move`);
  await expectTexts(dialog(page).locator(".owners"), []);
});
