import assert from "node:assert/strict";
import { button } from "./dashboard.js";
import { browserTest, expectText } from "./harness.js";
import { READ_TOKEN } from "./server.js";

async function openLookup(page) {
  const operation = page.locator("#operations-lookups-lookup");
  await operation.locator(".opblock-summary-control").click();
  await operation.locator('[data-param-name="ring"] input').fill("cache");
  await operation.locator('[data-param-name="key"] input').fill("user:7");
  return operation;
}

async function execute(operation, status) {
  await button(operation, "Execute").click();
  const response = operation.locator(".live-responses-table .response");
  await expectText(response.locator(".response-col_status"), new RegExp(`^${status}`));
  return JSON.parse(await response.locator("pre").first().textContent());
}

browserTest("Swagger UI tries out a lookup", { path: "/docs" }, async ({ page, server }) => {
  assert.deepEqual(await execute(await openLookup(page), 200), await server.call("GET", "cache/lookup?key=user:7"));
});

browserTest("Swagger UI authorizes", { path: "/docs", withTokens: true, failures: /401/ }, async ({ page, server }) => {
  const operation = await openLookup(page);
  assert.equal((await execute(operation, 401)).code, "unauthorized");

  await page.locator(".scheme-container button.authorize").click();
  const modal = page.locator(".modal-ux");
  await modal.locator("input").fill(READ_TOKEN);
  await modal.locator("button.authorize").click();
  await modal.locator("button.btn-done").click();
  assert.deepEqual(await execute(operation, 200), await server.call("GET", "cache/lookup?key=user:7"));
});

const prefixed = { path: "/docs", prefix: "/tools/ringway" };

browserTest("Swagger UI's example adds a node, behind a path prefix", prefixed, async ({ page, server }) => {
  await server.call("PUT", "cache", { nodes: ["cache-a", "cache-b", "cache-c"] });
  const operation = page.locator("#operations-nodes-putNode");
  await operation.locator(".opblock-summary-control").click();
  await operation.locator("textarea").waitFor();
  await execute(operation, 201);
  assert.equal((await server.call("GET", "cache")).nodes.length, 4);
});

const phone = { ...prefixed, device: { viewport: { width: 390, height: 800 }, isMobile: true } };

browserTest("Swagger UI fits a phone, and has a title and a way back", phone, async ({ page }) => {
  await page.locator(".opblock").first().waitFor();
  assert.equal(await page.title(), "API reference · ringway");
  assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= 390);
  await page.getByRole("link", { name: "Back to the dashboard" }).click();
  await expectText(page.getByRole("heading", { level: 1 }), "cache");
});
