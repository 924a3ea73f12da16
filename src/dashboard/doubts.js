// The server's doubts about a write, and the confirmation that overrules them.

import { fill, html } from "./dom.js";
import { sentence } from "./format.js";

/** @param {() => void} onChange */
export function createDoubts(onChange) {
  const list = html("ul", { "aria-live": "polite" });
  const consent = html("input", { type: "checkbox", oninput });
  const element = html(
    "section",
    { class: "doubts", "aria-label": "Doubts", tabindex: -1, hidden: true },
    html("h3", {}, "This looks like a mistake"),
    list,
    html("label", { class: "option" }, consent, "I have read this, and I mean it"),
  );

  /** @param {Event} event */
  function oninput(event) {
    // The form would take it for an edit, which withdraws the doubts.
    event.stopPropagation();
    onChange();
  }

  return {
    element,
    areRaised: () => !element.hidden,
    areOverruled: () => consent.checked,

    /** Consent never carries over: it was given to one write. @param {string[]} doubts */
    show(doubts) {
      element.hidden = doubts.length === 0;
      consent.checked = false;
      fill(list, ...doubts.map((doubt) => html("li", {}, sentence(doubt))));
      onChange();
    },
  };
}
