// The algorithms and settings on offer for a ring.

import assert from "node:assert/strict";
import { apply, button, changedFields, dialog, fact, field } from "./dashboard.js";
import { browserTest, eventually, expectText, expectTexts } from "./harness.js";

const choice = (page) => dialog(page).getByRole("combobox", { name: "Algorithm" });
const settingNames = (page) => dialog(page).locator(".settings .field > span");

async function startRing(page, name, algorithm) {
  await button(page, "New ring").click();
  await field(page, "Name").fill(name);
  await choice(page).selectOption(algorithm);
}

async function create(page, name) {
  await button(page, "Create").click();
  await expectText(page.getByRole("heading", { level: 1 }), name);
}

browserTest("each of the server's algorithms makes a ring with its defaults", {}, async ({ page, server }) => {
  const { algorithms } = await (await fetch(`${server.url}/v1/algorithms`)).json();
  for (const { name, settings } of algorithms) {
    await startRing(page, name, name);
    await expectTexts(settingNames(page), [...settings.map((setting) => setting.name), "hash_tag"]);
    await create(page, name);
    const ring = await server.call("GET", name);
    assert.equal(ring.algorithm, name);
    for (const setting of settings) {
      assert.deepEqual(ring[setting.name], setting.default);
      await expectText(fact(page, setting.name), [setting.default].flat().join(", "));
    }
    await expectText(fact(page, "Algorithm"), name);
  }
});

browserTest("sends numbers, lists and names, and only the chosen algorithm's", {}, async ({ page, server }) => {
  await startRing(page, "rpc", "dubbo");
  await field(page, "points").fill("320");
  await field(page, "arguments").fill("first");
  assert.ok(await field(page, "arguments").evaluate((input) => input.validity.patternMismatch));
  await field(page, "arguments").fill("0, 2");
  await create(page, "rpc");
  const rpc = await server.call("GET", "rpc");
  assert.deepEqual([rpc.points, rpc.arguments], [320, [0, 2]]);

  await startRing(page, "proxy", "balanced");
  await field(page, "slots").fill("1024");
  await choice(page).selectOption("twemproxy");
  await page.getByRole("combobox", { name: "hash" }).selectOption("md5");
  await create(page, "proxy");
  assert.equal((await server.call("GET", "proxy")).hash, "md5");
});

browserTest("offers an algorithm that the page has never heard of", {}, async ({ page }) => {
  const setting = { name: "probes", about: "how <b>often</b> to hash", default: 21, choices: [] };
  const algorithms = [{ name: "multiprobe", about: "a newcomer", weights: "none", settings: [setting] }];
  await page.route("**/v1/algorithms", (route) => route.fulfill({ json: { algorithms } }));
  await button(page, "New ring").click();
  await expectTexts(choice(page).locator("option"), ["multiprobe: a newcomer"]);
  await eventually(() => field(page, "probes").inputValue(), "21");
  await page.getByText("How <b>often</b> to hash").waitFor();
});

browserTest("creates nothing until the algorithms have come", { failures: /net::ERR_/ }, async ({ page }) => {
  await fact(page, "Algorithm").waitFor();
  await page.route("**/v1/algorithms", (route) => route.abort(), { times: 1 });
  await button(page, "New ring").click();
  await page.getByText("The algorithms could not be listed.").waitFor();
  await field(page, "Name").fill("fresh");
  assert.ok(await choice(page).evaluate((select) => select.validity.valueMissing));
  await button(page, "Try again").click();
  await field(page, "points").waitFor();
  await create(page, "fresh");
  await expectText(fact(page, "Algorithm"), "ketama");
});

const dubbo = { cache: { algorithm: "dubbo", points: 320, nodes: ["a:1", "b:1"] } };

browserTest("changes a ring's settings after a preview", { rings: dubbo }, async ({ page, server }) => {
  await button(page, "Settings").click();
  assert.equal(await field(page, "points").inputValue(), "320");
  await server.call("PUT", "cache", { copies: 2 });
  await field(page, "points").fill("640");
  await expectTexts(changedFields(page), ["the ring points 320 → 640"]);
  await expectText(page.getByRole("region", { name: "Changed meanwhile" }), /copies 1 → 2/);
  await apply(page);
  await expectText(fact(page, "points"), "640");
  await expectText(fact(page, "Copies"), "2");
});

// Some algorithms take only numbers as ids.
const numbered = { rings: { cache: { nodes: ["1", "2", "3"] } } };

browserTest("changes the algorithm, and a setting that is true or false", numbered, async ({ page, server }) => {
  const { algorithms } = await (await fetch(`${server.url}/v1/algorithms`)).json();
  const isFlag = (setting) => typeof setting.default === "boolean";
  const { name, settings } = algorithms.find(({ settings }) => settings.some(isFlag));
  const flag = settings.find(isFlag);
  await button(page, "Settings").click();
  await choice(page).selectOption(name);
  await field(page, flag.name).setChecked(!flag.default);
  await apply(page);
  const ring = await server.call("GET", "cache");
  assert.deepEqual([ring.algorithm, ring[flag.name], ring.nodes.length], [name, !flag.default, 3]);
});
