import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { apply, button, connection, field, nodeIds, signIn } from "./dashboard.js";
import { browserTest, expectText, expectTexts } from "./harness.js";
import { ADMIN_TOKEN, READ_TOKEN, startServer } from "./server.js";

const stored = (page) => page.evaluate(() => [Object.values(sessionStorage), localStorage.length, document.cookie]);

browserTest("asks for a token and keeps it for the tab", { withTokens: true, failures: /401/ }, async ({ page }) => {
  await signIn(page, "a-wrong-token");
  await expectText(page.getByRole("alert"), /does not accept/);
  await signIn(page, ADMIN_TOKEN);
  await button(page, "Remove a").click();
  await apply(page);
  await expectTexts(nodeIds(page), ["b", "c"]);
  assert.deepEqual(await stored(page), [[ADMIN_TOKEN], 0, ""]);

  await page.reload();
  await expectTexts(nodeIds(page), ["b", "c"]);
  await button(page, "Sign out").click();
  await field(page, "Token").waitFor();
  assert.deepEqual(await stored(page), [[], 0, ""]);
});

/** The names of the buttons, once the page has all its parts. */
async function offered(page) {
  await page.locator(".steps").waitFor();
  return page.getByRole("button").allTextContents();
}

browserTest("a read token is told so, and offered no form", { withTokens: true, failures: /401/ }, async (context) => {
  const { page, server } = context;
  await server.call("PUT", "cache/nodes/d");
  await signIn(page, READ_TOKEN);
  await page.getByText("Read only: your token “read” has the role read.").waitFor();
  await button(page, "Details of version 2").waitFor();
  assert.deepEqual(await offered(page), ["Sign out", "Details"]);
});

browserTest("a follower's page only shows the present", {}, async ({ page, server, t }) => {
  const follower = await startServer(t, { flags: ["--follow", server.url] });
  const tab = await page.context().newPage();
  await tab.goto(follower.url);
  await tab.getByText("Read only: this server is a follower.").waitFor();
  assert.deepEqual(await offered(tab), []);
  await page.close();
  await server.stop();
  await expectText(connection(tab), "Stale");
  await tab.getByText(/not been able to confirm its copy for \d+ s/).waitFor();
});

browserTest("a token that loses its role loses the forms", { rings: {}, failures: /401/ }, async ({ page, t }) => {
  const file = join(mkdtempSync(join(tmpdir(), "ringway-tokens-")), "tokens.json");
  t.after(() => rmSync(dirname(file), { recursive: true }));
  const token = "a-token-that-changes-its-role";
  const grant = (role) => writeFileSync(file, JSON.stringify({ tokens: [{ name: "me", token, role, rings: ["*"] }] }));
  grant("write");
  const server = await startServer(t, { withTokens: true, flags: ["--tokens-file", file] });
  await server.call("PUT", "cache", { nodes: ["a"] });
  const tab = await page.context().newPage();
  await tab.goto(server.url);
  await signIn(tab, token);
  await button(tab, "Remove a").waitFor();
  grant("read");
  await tab.getByText("Read only: your token “me”").waitFor();
  assert.deepEqual(await offered(tab), ["Sign out"]);
});
