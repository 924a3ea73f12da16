import assert from "node:assert/strict";
import { apply, button, fact, field, nodeIds, nodeRow, walkedNodes } from "./dashboard.js";
import { browserTest, eventually, expectText, expectTexts } from "./harness.js";

/** Generous, for a busy CI machine. It is there to catch work that grows with the ring. */
const LONGEST_FREEZE_MS = 2000;

function ringOf(count) {
  const nodes = Array.from({ length: count }, (_, i) => ({ id: `node-${i}`, zone: `zone-${i % 3}` }));
  return { rings: { big: { copies: 3, nodes } } };
}

async function expectResponsive(page, t) {
  const longest = await page.evaluate(() => {
    const observer = new PerformanceObserver(() => {});
    observer.observe({ type: "longtask", buffered: true });
    return Math.max(0, ...observer.takeRecords().map((task) => task.duration));
  });
  t.diagnostic(`longest task: ${longest} ms`);
  assert.ok(longest < LONGEST_FREEZE_MS);
  assert.ok((await page.locator("*").count()) < 1000, "the page does not grow with the ring");
}

browserTest("1,000 nodes can be paged, sorted, filtered and changed", ringOf(1000), async ({ page, server, t }) => {
  await expectText(fact(page, "Total points"), "160,000");
  await button(page, "Next").click();
  await expectText(nodeIds(page).first(), "node-20");

  const [busiest] = (await server.call("GET", "big/balance")).nodes.sort((a, b) => b.holds - a.holds);
  await page.getByLabel("Order of nodes").selectOption("Busiest first");
  await expectText(nodeIds(page).first(), busiest.id);

  await field(page, "Filter nodes").fill("NODE-999");
  await expectTexts(nodeIds(page), ["node-999"]);
  await button(page, "Remove node-999").click();
  await page.getByText(/and \d+ smaller transfers/).waitFor();
  await apply(page);
  await page.getByText("No node matches.").waitFor();
  await expectResponsive(page, t);
});

browserTest("10,000 nodes do not hang the page", ringOf(10_000), async ({ page, server, t }) => {
  await expectText(fact(page, "Total points"), "1,600,000");
  await field(page, "Key").fill("k");
  await eventually(() => walkedNodes(page), (await server.call("GET", "big/lookup-list?key=k")).nodes);
  await nodeRow(page, "node-3").hover();
  await expectText(page.locator(".centre"), /^node-3holds 0\.0\d+% of the keysand owns 0\.0\d+%$/);
  await expectResponsive(page, t);
});
