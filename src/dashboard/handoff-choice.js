// The choice to make a change in phases, offered once a preview shows that keys would move.

import { html } from "./dom.js";
import { field, input } from "./widgets.js";

/** As on the server. */
const SETTLE_SECONDS = { value: 5, min: 0, max: 86_400 };

export function createHandoffChoice() {
  const chosen = input({ type: "checkbox", oninput: draw });
  const seconds = input({ type: "number", required: true, ...SETTLE_SECONDS });
  const details = html(
    "div",
    { class: "stack" },
    html("p", { class: "muted" }, "Callers that ask for holders will write to both sides while you copy the keys."),
    field("Seconds that a caller may take over one operation", seconds),
  );
  const option = html("label", { class: "option" }, chosen, "Hand off in phases, so that data can move");
  const element = html("div", { class: "stack", hidden: true }, option, details);

  function draw() {
    // A hidden field that is invalid would block the form.
    details.hidden = seconds.disabled = !chosen.checked;
  }

  draw();
  return {
    element,
    /** Nothing for a plain change. */
    settleSeconds: () => (chosen.checked ? seconds.valueAsNumber : undefined),

    /** Once chosen it stays in sight, so that no change becomes a plain one unnoticed. @param {boolean} isOfUse */
    offer(isOfUse) {
      element.hidden = !isOfUse && !chosen.checked;
    },
  };
}
