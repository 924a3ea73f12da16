import assert from "node:assert/strict";
import { fact, field, nodeRow, percent, walkedNodes } from "./dashboard.js";
import { browserTest, eventually, expectText, expectTexts, THREE_NODES } from "./harness.js";

/** How much of the circle's length the paths cover. */
const coverage = (paths) =>
  paths.evaluateAll((elements) => {
    const circumference = document.querySelector("circle.band").getTotalLength();
    return elements.reduce((sum, path) => sum + path.getTotalLength(), 0) / circumference;
  });

const circles = {
  ketama: THREE_NODES,
  "one point": { algorithm: "groupcache", points: 1, nodes: ["a"] },
  "31 bits": { algorithm: "flexihash", hash: "djbx33a", nodes: ["a", "b", "c"] },
};

for (const [name, cache] of Object.entries(circles)) {
  browserTest(`a node's arcs add up to its share: ${name}`, { rings: { cache } }, async ({ page, server }) => {
    for (const { id, share } of (await server.call("GET", "cache/balance")).nodes) {
      const hue = await nodeRow(page, id).getAttribute("class");
      const drawn = await coverage(page.locator(`.bands .${hue}`));
      assert.ok(Math.abs(drawn - share) < 0.005, `${id} has ${drawn} of the circle and ${share} of the keys`);
    }
  });
}

browserTest("a key's needle crosses an arc of its owner", {}, async ({ page, server }) => {
  for (const key of ["user:1", "a+b &c=%FF#", "缓存", ""]) {
    const { node, details } = await server.call("GET", `cache/lookup?detail=true&key=${encodeURIComponent(key)}`);
    await field(page, "Key").fill(key);
    await expectText(page.locator(".steps .start b"), details.position.toLocaleString("en"));
    await expectText(page.locator(".centre"), `“${key}” goes to${node}`);
    const hueUnderNeedle = await page.evaluate(() => {
      const { e: x, f: y } = document.querySelector(".key-dot").transform.baseVal.consolidate().matrix;
      const outward = document.querySelector("circle.band").r.baseVal.value / Math.hypot(x, y);
      const bands = [...document.querySelectorAll(".bands path")];
      return bands.find((band) => band.isPointInStroke({ x: x * outward, y: y * outward })).classList[1];
    });
    assert.equal(hueUnderNeedle, await nodeRow(page, node).getAttribute("class"), key);
  }
});

browserTest("walks to as many nodes as asked, and again after a change", {}, async ({ page, server }) => {
  const expectWalk = async (n) => {
    const { nodes } = await server.call("GET", `cache/lookup-list?key=user:42&n=${n}`);
    await eventually(() => walkedNodes(page), nodes);
    return nodes;
  };
  await expectWalk(THREE_NODES.copies);
  await field(page, "Nodes").fill("9");
  const [owner] = await expectWalk(9);
  assert.equal(await page.locator(".badge").count(), 3);
  await server.call("PATCH", `cache/nodes/${owner}`, { state: "down" });
  await expectWalk(9);
  await field(page, "Nodes").fill("0");
  await page.getByText("Ask for 1 to 100 nodes.").waitFor();
});

const twoPoints = { cache: { algorithm: "groupcache", points: 1, copies: 2, nodes: ["a", "b"] } };

browserTest("a walk wraps round the top", { rings: twoPoints }, async ({ page, server }) => {
  const keys = Array.from({ length: 50 }, (_, i) => `key-${i}`);
  const { lists } = await server.call("POST", "cache/lookup-list", { keys });
  // With two points, the walk from one of the two owners must cross the top.
  for (const owner of ["a", "b"]) {
    const index = lists.findIndex((list) => list[0] === owner);
    await field(page, "Key").fill(keys[index]);
    await expectTexts(page.locator(".steps .node-name"), lists[index]);
  }
});

browserTest("pointing at a row or an arc picks out the node", {}, async ({ page, server }) => {
  const { share, holds } = (await server.call("GET", "cache/balance")).nodes[2];
  await nodeRow(page, "c").hover();
  await expectText(page.locator(".centre"), `cholds ${percent(holds)} of the keysand owns ${percent(share)}`);
  assert.ok(Math.abs((await coverage(page.locator(".picked path"))) - share) < 0.05);

  await fact(page, "Version").hover();
  await expectText(page.locator(".centre"), /goes to/);
  const { x, y, width, height } = await page.getByRole("img", { name: "The circle" }).boundingBox();
  await page.mouse.move(x + 0.84 * width, y + height / 2);
  await expectText(page.locator(".centre"), /owns/);
});
