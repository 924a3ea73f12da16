// Other ways in than a mouse and a wide, light screen.

import assert from "node:assert/strict";
import { apply, button, dialog, doubts, field, nodeIds, nodeRow, whenApplicable } from "./dashboard.js";
import { browserTest, eventually, expectText, THREE_NODES } from "./harness.js";

const LONG_ID = "x".repeat(255);
const phone = {
  device: { viewport: { width: 320, height: 640 }, hasTouch: true },
  rings: { [`cache/${"y".repeat(80)}`]: { ...THREE_NODES, nodes: [...THREE_NODES.nodes, LONG_ID] }, other: {} },
};

const overflow = (locator) => locator.evaluate((element) => element.scrollWidth - element.clientWidth);

browserTest("fits a phone, even with long names", phone, async ({ page }) => {
  await button(page, `Remove ${LONG_ID}`).tap();
  await dialog(page).locator(".transfers").waitFor();
  assert.equal(await overflow(page.locator("html")), 0);
  assert.equal(await overflow(dialog(page)), 0);
  await apply(page);
  await eventually(() => nodeIds(page).count(), 3);
  await button(page, "Details of version 2").tap();
  await page.locator(".history .transfers").waitFor();
  assert.equal(await overflow(page.locator("html")), 0);

  await button(page, "Add node").tap();
  await field(page, "Id").fill(`${LONG_ID.slice(1)};`);
  await doubts(page).waitFor();
  assert.equal(await overflow(dialog(page)), 0);
});

browserTest("a change needs only the keyboard, whose place outlasts live updates", {}, async ({ page, server }) => {
  const focused = () => page.evaluate(() => document.activeElement.ariaLabel);
  await field(page, "Key").focus();
  await eventually(async () => (await page.keyboard.press("Tab"), focused()), "Reweight b");
  await page.keyboard.press("Enter");
  await page.keyboard.type("4");
  await whenApplicable(page);
  await page.keyboard.press("Enter");
  await expectText(nodeRow(page, "b").locator(".weight"), "4");
  await eventually(focused, "Reweight b");

  await server.call("PUT", "cache/nodes/d");
  await nodeRow(page, "d").waitFor();
  assert.equal(await focused(), "Reweight b");
});

browserTest("every control has a name for a screen reader", {}, async ({ page }) => {
  await page.locator(".steps").waitFor();
  for (const opener of ["Add node", "New ring", "Settings", "Edit a"]) {
    await button(page, opener).click();
    const tree = await page.locator("body").ariaSnapshot();
    assert.match(tree, /img "The circle: 640 points of 3 nodes/);
    assert.doesNotMatch(tree, /- (button|link|textbox|searchbox|spinbutton|combobox|dialog|img)(:| \[|$)/m);
    await page.keyboard.press("Escape");
  }
});

function luminance(colour) {
  const channels = colour.match(/[\d.]+/g).map((value) => value / 255);
  const [red, green, blue] = channels.map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

for (const colorScheme of ["light", "dark"]) {
  browserTest(`text is legible in ${colorScheme}`, { device: { colorScheme } }, async ({ page }) => {
    const style = (selector, name) =>
      page
        .locator(selector)
        .first()
        .evaluate((element, name) => getComputedStyle(element)[name], name);
    const background = luminance(await style("body", "backgroundColor"));
    assert.equal(background < 0.5, colorScheme === "dark");
    for (const selector of ["h1", ".muted", "button.quiet", ".tag.up"]) {
      const ratio = (luminance(await style(selector, "color")) + 0.05) / (background + 0.05);
      assert.ok(Math.max(ratio, 1 / ratio) >= 4.5, selector);
    }
  });
}

const servers = Array.from({ length: 7 }, (_, i) => `10.200.100.10${i}:11211`);
const narrow = {
  device: { viewport: { width: 390, height: 664 }, hasTouch: true },
  rings: { cache: { nodes: servers } },
};

browserTest("a long preview on a phone keeps its buttons in sight and its ids whole", narrow, async ({ page }) => {
  await button(page, `Remove ${servers[0]}`).tap();
  const ids = dialog(page).locator(".transfers bdi");
  await eventually(() => ids.count(), 12);
  for (const id of await ids.all()) assert.ok((await id.boundingBox()).height < 30);
  const frame = await dialog(page).boundingBox();
  const { y, height } = await button(page, "Apply").boundingBox();
  assert.ok(y + height <= Math.min(frame.y + frame.height, 664));
});

browserTest("a double tap applies nothing, wherever it lands", narrow, async ({ page, server }) => {
  await page.clock.install();
  await button(page, `Remove ${servers[0]}`).waitFor();
  await page.clock.pauseAt(Date.now() + 5000);
  await button(page, `Remove ${servers[0]}`).dispatchEvent("click");
  await dialog(page).locator(".moved").waitFor();
  for (const name of ["Apply", "Cancel"]) {
    const { x, y } = await button(page, name).boundingBox();
    await page.touchscreen.tap(x + 10, y + 10);
  }
  await page.clock.resume();
  await whenApplicable(page);
  assert.equal((await server.call("GET", "cache")).version, 1);
});

browserTest("the first stop of the keyboard skips to the ring", {}, async ({ page }) => {
  await page.locator(".steps").waitFor();
  const url = page.url();
  for (const key of ["Tab", "Enter", "Tab"]) await page.keyboard.press(key);
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "Settings");
  assert.equal(page.url(), url);
});
