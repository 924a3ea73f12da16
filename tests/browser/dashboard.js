// The parts of the dashboard, found as a user would find them.

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });

export const field = (scope, name) => scope.getByLabel(name, { exact: true }).and(scope.locator("input"));

export const dialog = (page) => page.getByRole("dialog");

export const nodeIds = (page) => page.getByRole("rowheader").locator(".node-name");

export const nodeRow = (page, id) => page.getByRole("row").filter({ has: button(page, `Remove ${id}`) });

export const fact = (page, name) => page.locator(`dt:text-is("${name}") + dd`);

export const connection = (page) => page.locator(".ring-name").getByRole("status");

export const historyEntries = (page) => page.locator(".history > li");

export const changedFields = (scope) => scope.getByRole("list", { name: "Changed fields" }).getByRole("listitem");

export const doubts = (page) => page.getByRole("region", { name: "Doubts" }).getByRole("listitem");

export const consent = (page) => page.getByRole("checkbox", { name: "I have read this, and I mean it" });

export const handoff = (page) => page.getByRole("region", { name: "Handoff" });

export const percent = (fraction) => `${(100 * fraction).toFixed(1)}%`;

/** The nodes of the walk on show, in order of rank. */
export const walkedNodes = (page) =>
  page
    .locator(".steps .stop")
    .evaluateAll((stops) =>
      stops
        .sort((a, b) => a.querySelector(".rank").textContent - b.querySelector(".rank").textContent)
        .map((stop) => stop.querySelector(".node-name").textContent),
    );

export async function apply(page) {
  await button(dialog(page), "Apply").click();
  await dialog(page).waitFor({ state: "detached" });
}

export async function confirm(page, opener, action = "Confirm") {
  await button(page, opener).click();
  await button(dialog(page), action).click();
  await dialog(page).waitFor({ state: "detached" });
}

export async function overrule(page, action) {
  await consent(page).check();
  await button(dialog(page), `${action} anyway`).click();
  await dialog(page).waitFor({ state: "detached" });
}

export async function signIn(page, token) {
  await field(page, "Token").fill(token);
  await button(page, "Sign in").click();
}

export const toasts = (page) => page.locator("#toast");

export const ringNames = (page) => page.getByRole("navigation").locator("a b");

export const heading = (page) => page.getByRole("heading", { level: 1 });

/** Resolves once the dialog would take an Enter. */
export const whenApplicable = (page) => button(dialog(page), "Apply").click({ trial: true });
