// What a change would move, in words and bars.

import { html } from "./dom.js";
import { counted, percent } from "./format.js";
import { bar, nodeName } from "./widgets.js";

/** @import { Diff, HueOf } from "./types.js" */

const MOST_TRANSFERS = 6;

/** @param {Diff} diff @param {HueOf} hueOf */
export function describeDiff({ changed, moved, transfers, sampled, truncated, summary }, hueOf) {
  if (!changed) return [html("p", { class: "empty" }, "This would change nothing.")];

  const party = (/** @type {string | null} */ id) => (id === null ? html("em", {}, "no node") : nodeName(id, hueOf));
  const largest = transfers
    .slice(0, MOST_TRANSFERS)
    .map(({ from, to, share }) =>
      html(
        "li",
        {},
        party(from),
        html("span", { role: "img", "aria-label": "to" }, "→"),
        party(to),
        html("b", {}, percent(share)),
      ),
    );
  const others = transfers.length - largest.length;
  return [
    html(
      "p",
      { class: "moved" },
      html("strong", {}, `${sampled ? "About " : ""}${percent(moved)}`),
      " of the keys would move",
    ),
    bar(moved),
    html("p", { class: "muted" }, `Change: ${summary}`),
    largest.length > 0 && html("ul", { class: "transfers" }, ...largest),
    others > 0 &&
      html("p", { class: "muted" }, `and ${truncated ? "over " : ""}${counted(others, "smaller transfer")}`),
    transfers.some(({ to }) => to === null) &&
      html("p", { class: "alert" }, "No node would be left to answer lookups."),
  ];
}
