// The choice to make a change in phases, offered once a preview shows that keys would move. A data ring has no other.

import { html, setMessage } from "./dom.js";
import { listed } from "./format.js";
import { field, input } from "./widgets.js";

/** @import { Plan } from "./change-plan.js" */

/** As on the server. */
const SETTLE_SECONDS = { value: 5, min: 0, max: 86_400 };
const ONLY_WAY = "The ring holds data, so only a handoff can make this change.";
const NEEDS_MODE = "A handoff needs the ring to have a mode. Choose one in Settings, and apply that by itself first.";

/** @param {Plan} plan */
function cautionAbout({ mode, diff: { gaining = [] } }) {
  if (mode !== "data" || gaining.length === 0) return "";
  const nodes = listed(gaining.map(({ id }) => id));
  return `Keys will go to ${nodes}. Delete any old copies of them there first, or deleted keys would return.`;
}

export function createHandoffChoice() {
  const chosen = input({ type: "checkbox", oninput });
  const seconds = input({ type: "number", required: true, ...SETTLE_SECONDS });
  const whyNoChoice = html("p", { class: "muted" });
  const caution = html("p", { class: "notice" });
  const details = html(
    "div",
    { class: "stack" },
    html("p", { class: "muted" }, "Callers that ask for holders will write to both sides while you copy the keys."),
    caution,
    field("Seconds that a caller may take over one operation", seconds),
  );
  const option = html("label", { class: "option" }, chosen, "Hand off in phases, so that data can move");
  const element = html("div", { class: "stack", hidden: true }, option, whyNoChoice, details);
  /** By the user, as against by the ring's mode. */
  let isWanted = false;

  function oninput() {
    isWanted = chosen.checked;
    drawDetails();
  }

  function drawDetails() {
    // A hidden field that is invalid would block the form.
    details.hidden = seconds.disabled = !chosen.checked;
  }

  drawDetails();
  return {
    element,
    /** Nothing for a plain change. */
    settleSeconds: () => (chosen.checked ? seconds.valueAsNumber : undefined),

    /** Once chosen it stays in sight, so that no change becomes a plain one unnoticed. @param {Plan} plan */
    offer(plan) {
      const { mayHandOff, mode, diff } = plan;
      const isRequired = diff.handoff_required === true;
      const reason = isRequired ? ONLY_WAY : !mode && !isWanted ? NEEDS_MODE : "";
      chosen.checked = isRequired || isWanted;
      chosen.disabled = reason !== "";
      element.hidden = !chosen.checked && !(mayHandOff && diff.holders_moved > 0);
      setMessage(whyNoChoice, reason);
      setMessage(caution, cautionAbout(plan));
      drawDetails();
    },
  };
}
