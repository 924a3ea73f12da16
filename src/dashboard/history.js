// A ring's versions, newest first, each with a way back to it.

import { explain } from "./api.js";
import { openChangeDialog } from "./change-dialog.js";
import { html, redraw } from "./dom.js";
import { moment } from "./format.js";
import { latestOnly } from "./timing.js";
import { alertBox, button, card } from "./widgets.js";

/** @import { RingApi } from "./api.js" */
/** @import { History, HueOf } from "./types.js" */

const PAGE_SIZE = 8;

/** @param {RingApi} api @param {HueOf} hueOf */
export function createHistory(api, hueOf) {
  const list = html("ol", { class: "history" });
  const alert = alertBox();
  const older = button("Show older", () => load(shown + 4 * PAGE_SIZE));
  const footer = html("footer", { hidden: true }, older);
  const ifLatest = latestOnly();
  let shown = PAGE_SIZE;

  /** @param {History["versions"][number]} entry @param {number} index */
  function drawEntry({ version, at, by, summary }, index) {
    const title = `Roll back to version ${version}`;
    const rollBack = () => openChangeDialog(api, hueOf, { title, change: () => ({ version }) });
    return html(
      "li",
      {},
      html("b", {}, `v${version}`),
      html("bdi", {}, summary),
      html("span", { class: "muted" }, `${by} · `, html("time", { datetime: at }, moment(at))),
      index === 0
        ? html("span", { class: "tag" }, "current")
        : button("Roll back", rollBack, { class: "quiet", "aria-label": title, "data-focus": title }),
    );
  }

  /** Starts from the newest every time, since the list grows at that end. @param {number} count */
  function load(count) {
    shown = count;
    ifLatest(
      api.history(count),
      ({ versions, next }) => {
        redraw(list, ...versions.map(drawEntry));
        footer.hidden = next === null;
        alert.textContent = "";
      },
      (error) => (alert.textContent = explain(error)),
    );
  }

  return { element: card("History", [], list, alert, footer), show: () => load(shown) };
}
