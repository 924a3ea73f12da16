import assert from "node:assert/strict";
import { fact, field, nodeRow, percent, walkedNodes } from "./dashboard.js";
import { browserTest, eventually, expectText, expectTexts, THREE_NODES } from "./harness.js";

/** How much of the circle of this radius, in the picture's units, the paths paint. The band is from 132 to 168. */
const coverage = (paths, radius = 150) =>
  paths.evaluateAll((elements, radius) => {
    const SAMPLES = 7200;
    const paints = (path, point) =>
      path.isPointInFill(point) || (getComputedStyle(path).stroke !== "none" && path.isPointInStroke(point));
    const angles = Array.from({ length: SAMPLES }, (_, i) => (2 * Math.PI * (i + 0.5)) / SAMPLES);
    const points = angles.map((angle) => ({ x: radius * Math.sin(angle), y: radius * Math.cos(angle) }));
    return points.filter((point) => elements.some((path) => paints(path, point))).length / SAMPLES;
  }, radius);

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
      const outward = 150 / Math.hypot(x, y);
      const bands = [...document.querySelectorAll(".bands path")];
      return bands.find((band) => band.isPointInFill({ x: x * outward, y: y * outward })).classList[1];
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

browserTest("nothing sticks out of the band", { rings: { cache: { nodes: ["x", "y", "z"] } } }, async ({ page }) => {
  await page.locator(".steps").waitFor();
  const bands = page.locator(".bands path");
  assert.deepEqual([await coverage(bands, 131), await coverage(bands, 169)], [0, 0]);
  assert.ok((await coverage(bands)) > 0.999);
});

const addressed = {
  rings: { cache: { nodes: ["10.0.0.1:11211"] } },
  device: { viewport: { width: 390, height: 800 } },
};

browserTest("the centre has room for an address", addressed, async ({ page }) => {
  const id = page.locator(".centre bdi");
  await expectText(id, "10.0.0.1:11211");
  const { cut, lines } = await id.evaluate((element) => ({
    cut: element.scrollWidth - element.clientWidth,
    lines: Math.round(element.clientHeight / parseFloat(getComputedStyle(element).lineHeight)),
  }));
  assert.deepEqual({ cut, lines }, { cut: 0, lines: 1 });
});

const table = { cache: { algorithm: "maglev", copies: 2, nodes: ["a", "b", "c"] } };

browserTest("a ring that is no circle shows the owners of sample keys", { rings: table }, async ({ page, server }) => {
  const { nodes } = await server.call("POST", "cache/lookup", {
    keys: Array.from({ length: 400 }, (_, i) => `key-${i}`),
  });
  for (const id of ["a", "b", "c"]) {
    const hue = await nodeRow(page, id).getAttribute("class");
    const squares = (await page.locator(`.tiles .${hue}`).getAttribute("d")).match(/M/g);
    assert.equal(squares.length, nodes.filter((owner) => owner === id).length);
  }
  assert.equal(await page.getByRole("img", { name: "The circle" }).count(), 0);
  await eventually(() => walkedNodes(page), (await server.call("GET", "cache/lookup-list?key=user:42")).nodes);
  await nodeRow(page, "b").hover();
  const { holds, share } = (await server.call("GET", "cache/balance")).nodes[1];
  await expectText(
    page.locator(".mosaic figcaption"),
    `b holds ${percent(holds)} of the keys and owns ${percent(share)}`,
  );
});
