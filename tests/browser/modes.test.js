// A ring's mode, and what a data ring asks of its operator.

import assert from "node:assert/strict";
import { apply, button, changedFields, confirm, dialog, doubts, fact, field } from "./dashboard.js";
import { handoff, nodeRow, overrule, whenApplicable } from "./dashboard.js";
import { browserTest, eventually, expectText, expectTexts, THREE_NODES } from "./harness.js";

const DATA = { rings: { store: { ...THREE_NODES, mode: "data" } } };
const REFUSED = { ...DATA, failures: /409|404|412/ };

const mode = (page) => dialog(page).getByRole("combobox", { name: "Mode" });
const inPhases = (page) => dialog(page).getByRole("checkbox", { name: "Hand off in phases" });
const unconfirmed = (page) => page.getByRole("region", { name: "Unconfirmed" });

async function undelete(server) {
  const { version } = await server.call("GET", "store");
  await server.call("DELETE", "store?force=true");
  await server.call("POST", "store/rollback", { version });
}

browserTest("a new ring has the mode that was chosen", {}, async ({ page, server }) => {
  await button(page, "New ring").click();
  await field(page, "points").waitFor();
  assert.equal(await mode(page).inputValue(), "");
  await mode(page).selectOption("data");
  await field(page, "Name").fill("store");
  await page.getByLabel("Node ids").fill("a, b");
  await button(page, "Create").click();
  await expectText(fact(page, "Mode"), "data");
  assert.equal((await server.call("GET", "store")).mode, "data");
});

const noMode = { rings: { plain: { nodes: ["a", "b"] } } };

browserTest("a ring with no mode offers a handoff once it has one", noMode, async ({ page }) => {
  await expectText(fact(page, "Mode"), "not chosen");
  await button(page, "Remove b").click();
  await expectText(dialog(page), /A handoff needs the ring to have a mode/);
  assert.ok(await inPhases(page).isDisabled());
  await button(page, "Cancel").click();

  await button(page, "Settings").click();
  await mode(page).selectOption("cache");
  await expectTexts(changedFields(page), ["the ring mode none → cache"]);
  await apply(page);
  await button(page, "Remove b").click();
  await inPhases(page).check();
  await button(page, "Begin handoff").waitFor();
});

browserTest("making a data ring a cache is doubted", DATA, async ({ page }) => {
  await button(page, "Settings").click();
  await mode(page).selectOption("cache");
  await expectText(doubts(page), /move keys away from their data/);
  await overrule(page, "Apply");
  await expectText(fact(page, "Mode"), "cache");
});

browserTest("names a follower that may still treat a data ring as a cache", {}, async ({ page, server }) => {
  const report = async (version) => {
    const body = { kind: "sidecar", lease_seconds: 300, number: version, format: 3, rings: { cache: version } };
    assert.ok((await fetch(`${server.url}/v1/followers/web-1`, { method: "PUT", body: JSON.stringify(body) })).ok);
  };
  await report(1);
  await server.call("PUT", "cache", { mode: "data" });
  const notice = page.getByText("web-1 may still treat the ring as a cache");
  await notice.waitFor();
  await report(2);
  await notice.waitFor({ state: "hidden" });
});

browserTest("a data ring's change is a handoff if it moves keys, and only then", DATA, async ({ page, server }) => {
  await button(page, "Edit b").click();
  await field(page, "Zone").fill("west");
  await button(page, "Begin handoff").waitFor();
  assert.ok((await inPhases(page).isChecked()) && (await inPhases(page).isDisabled()));
  await field(page, "Zone").fill("east");
  await page.getByLabel("Labels").fill("rack=r5");
  await apply(page);

  await confirm(page, "Mark down b", "Begin handoff");
  await expectText(handoff(page), /The change: marked down b/);
  assert.equal((await server.call("GET", "store/nodes/b")).state, "up");
  assert.equal(await page.getByRole("button", { name: /^Mark/ }).count(), 0);
});

browserTest("a ring that gets data after the preview is not changed plainly", { failures: /412/ }, async (context) => {
  const { page, server } = context;
  await button(page, "Remove c").click();
  await whenApplicable(page);
  await server.call("PUT", "cache", { mode: "data" });
  await button(page, "Apply").click();
  await expectText(dialog(page).getByRole("alert"), /nothing was applied/);
  await button(page, "Begin handoff").waitFor();
});

const oneCopy = { rings: { store: { mode: "data", nodes: ["a", "b"] } }, failures: /409/ };

browserTest("says why not even a handoff can make a change", oneCopy, async ({ page }) => {
  await button(page, "Mark down a").click();
  await expectText(dialog(page).getByRole("alert"), /Some keys would have no holder/);
});

browserTest("a pending node is shown, and joins as it registered", DATA, async ({ page, server }) => {
  await server.call("PUT", "store/nodes/d", { address: "10.0.0.4:6379", zone: "west", ttl_seconds: 300 });
  await expectText(nodeRow(page, "d"), /pending.*holds nothing until a handoff adds it/);
  await expectText(fact(page, "Nodes up"), "3 of 3");
  await expectText(fact(page, "Pending"), "1");

  await button(page, "Add d").click();
  await expectText(dialog(page), /Keys will go to d\./);
  await button(page, "Begin handoff").click();
  await expectText(handoff(page), /The change: added d/);
  const [{ id, address, zone, ttl_seconds }] = (await server.call("GET", "store")).handoff.other_nodes;
  assert.deepEqual([id, address, zone, ttl_seconds], ["d", "10.0.0.4:6379", "west", 300]);
});

browserTest("no node is shown to stand in for a holder that is out", DATA, async ({ page, server }) => {
  const roles = async () => (await page.locator(".stop .tag").allTextContents()).sort();
  await field(page, "Nodes").fill("3");
  await eventually(roles, ["copy", "no copy", "owner"]);
  // It is alone in its zone, so it holds every key.
  await server.call("PATCH", "store/nodes/c", { ttl_seconds: 2 });
  await eventually(roles, ["no copy", "owner"]);
});

browserTest("a step past an expired holder says what may be lost, and takes consent", REFUSED, async (context) => {
  const { page, server } = context;
  await server.call("POST", "store/handoff", { add: [{ id: "d", zone: "west" }], settle_seconds: 0 });
  await server.call("PATCH", "store/nodes/c", { ttl_seconds: 2 });
  await expectText(page.getByRole("row", { name: /^c / }).locator(".state"), "expired");

  await button(page, "Abort").click();
  await button(page, "Confirm").click();
  await expectText(doubts(page), /expired holder of keys that move \("c"\); deleting the other side's copies/);
  assert.ok(await button(page, "Confirm anyway").isDisabled());
  assert.equal((await server.call("GET", "store/handoff")).phase, "copying");
  await overrule(page, "Confirm");
  await expectText(handoff(page), /The old side is kept.*expired node \(c\).*delete nothing/);
});

browserTest("a data ring is deleted only with consent, and comes back unconfirmed", REFUSED, async (context) => {
  const { page, server } = context;
  await button(page, "Delete ring").click();
  await button(page, "Delete").click();
  await expectText(doubts(page), /The ring holds data/);
  assert.equal((await server.call("GET", "store")).version, 1);
  await overrule(page, "Delete");

  await confirm(page, "Bring it back", "Apply");
  await expectText(unconfirmed(page), /gives no holders until it is confirmed/);
  await assert.rejects(server.call("GET", "store/holders?key=k"), /ring_unconfirmed/);
  await confirm(page, "Confirm the ring");
  await unconfirmed(page).waitFor({ state: "hidden" });
  assert.equal((await server.call("GET", "store/holders?key=k")).write.length, 2);
});

browserTest("only the version that was seen is confirmed", REFUSED, async ({ page, server }) => {
  await undelete(server);
  await button(page, "Confirm the ring").click();
  await server.call("PATCH", "store/nodes/a", { meta: { rack: "r5" } });
  await button(page, "Confirm").click();
  await expectText(dialog(page).getByRole("alert"), /it was not confirmed/);
  assert.ok((await server.call("GET", "store")).unconfirmed);
});
