// Changing a ring that others are changing too.

import assert from "node:assert/strict";
import { apply, button, dialog, field, whenApplicable } from "./dashboard.js";
import { browserTest, expectText } from "./harness.js";

const STALE = { failures: /412/ };
const meanwhile = (page) => page.getByRole("region", { name: "Changed meanwhile" }).getByRole("listitem");

browserTest("tells of what someone else did to the node since the form opened", {}, async ({ page, server }) => {
  await button(page, "Reweight a").click();
  await page.getByText("This would change nothing.").waitFor();
  await server.call("PATCH", "cache/nodes/a", { weight: 0 });
  await field(page, "Weight").fill("2");
  await expectText(meanwhile(page), "weight 1 → 0");
});

browserTest("a second Enter does not get past a stale warning", STALE, async ({ page, server }) => {
  await button(page, "Reweight a").click();
  await field(page, "Weight").fill("2");
  await whenApplicable(page);
  await server.call("PATCH", "cache/nodes/a", { weight: 0 });
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  await expectText(dialog(page).getByRole("alert"), /nothing was applied/);
  await page.keyboard.press("Enter");
  await expectText(meanwhile(page), "weight 1 → 0");
  await whenApplicable(page);
  assert.equal((await server.call("GET", "cache/nodes/a")).weight, 0);
});

browserTest("marks a node down while others keep joining", STALE, async ({ page, server }) => {
  let joined = 0;
  const join = () => server.call("PUT", `cache/nodes/n${joined++}`, { ttl_seconds: 600, zone: "west" });
  await server.call("PUT", "cache", { copies: 1 });
  await button(page, "Mark down a").click();
  await whenApplicable(page);
  // The first three attempts each lose the race to a new node.
  await page.route("**/nodes/a", (route) => join().then(() => route.continue()), { times: 3 });
  await apply(page);
  assert.deepEqual([joined, (await server.call("GET", "cache/nodes/a")).state], [3, "down"]);
});

const plain = { ...STALE, rings: { cache: { nodes: ["a", "b", "c"] } } };

browserTest("stops if it would now move more than was shown", plain, async ({ page, server }) => {
  await button(page, "Mark down a").click();
  await whenApplicable(page);
  await server.call("DELETE", "cache/nodes/b");
  await button(page, "Apply").click();
  await expectText(dialog(page).getByRole("alert"), /nothing was applied/);
  assert.equal((await server.call("GET", "cache/nodes/a")).state, "up");
});

browserTest("a rollback does not undo what came after its preview", plain, async ({ page, server }) => {
  await server.call("PATCH", "cache/nodes/a", { weight: 2 });
  await button(page, "Roll back to version 1").click();
  await whenApplicable(page);
  await server.call("PATCH", "cache/nodes/b", { address: "10.0.0.9:6379" });
  await button(page, "Apply").click();
  await expectText(dialog(page).getByRole("alert"), /nothing was applied/);
  assert.equal((await server.call("GET", "cache")).version, 3);
});
