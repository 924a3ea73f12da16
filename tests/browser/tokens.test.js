import assert from "node:assert/strict";
import { apply, button, dialog, field, nodeIds, signIn } from "./dashboard.js";
import { browserTest, expectText, expectTexts } from "./harness.js";
import { ADMIN_TOKEN, READ_TOKEN } from "./server.js";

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

browserTest("a read token can preview but not apply", { withTokens: true, failures: /40[13]/ }, async (context) => {
  const { page, server } = context;
  await signIn(page, READ_TOKEN);
  await button(page, "Remove a").click();
  await button(page, "Apply").click();
  await expectText(dialog(page).getByRole("alert"), /^Your token is not allowed to do this: .*role read.*Sign out/);
  assert.equal((await server.call("GET", "cache")).version, 1);
});
