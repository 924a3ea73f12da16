// A ring's versions, newest first, each with what it changed and a way back to it.

import { explain } from "./api.js";
import { openChangeDialog } from "./change-dialog.js";
import { describeDiff } from "./diff.js";
import { fill, html, rememberFocus } from "./dom.js";
import { moment } from "./format.js";
import { latestOnly } from "./timing.js";
import { alertBox, button, card } from "./widgets.js";

/** @import { RingApi } from "./api.js" */
/** @import { HistoryEntry, HueOf } from "./types.js" */

const PAGE_SIZE = 8;

/**
 * A comparison is real work for the server, so it is made only when asked for.
 * @param {RingApi} api @param {HueOf} hueOf @param {number} from @param {number} to
 */
function createDetails(api, hueOf, from, to) {
  const panel = html("div", { class: "outcome", "aria-live": "polite", hidden: true });
  const label = `Details of version ${to}`;
  const attributes = { class: "quiet", "aria-label": label, "aria-expanded": "false", "data-focus": label };
  const toggle = button("Details", onToggle, attributes);
  const gap = from < to - 1 && html("p", { class: "muted" }, `Since version ${from}, the last one kept before it:`);
  let isAsked = false;

  async function onToggle() {
    panel.hidden = !panel.hidden;
    toggle.setAttribute("aria-expanded", String(!panel.hidden));
    if (panel.hidden || isAsked) return;
    isAsked = true;
    fill(panel, html("p", { class: "empty" }, "Working out what moved…"));
    try {
      fill(panel, gap, ...describeDiff(await api.diff(from, to), hueOf, "past"));
    } catch (error) {
      isAsked = false;
      fill(panel, html("p", { class: "alert" }, explain(error)));
    }
  }

  return { toggle, panel };
}

/** @param {RingApi} api @param {HueOf} hueOf */
export function createHistory(api, hueOf) {
  const list = html("ol", { class: "history" });
  const alert = alertBox();
  const older = button("Show older", () => load(shown + 4 * PAGE_SIZE));
  const footer = html("footer", { hidden: true }, older);
  const ifLatest = latestOnly();
  let shown = PAGE_SIZE;
  /** Kept from one drawing to the next, so that a live update closes none. @type {Map<string, Details>} */
  let details = new Map();
  /** @typedef {ReturnType<typeof createDetails>} Details */

  /** @param {HistoryEntry} entry @param {boolean} isCurrent @param {Details} [details] */
  function drawEntry({ version, at, by, summary }, isCurrent, details) {
    const title = `Roll back to version ${version}`;
    const rollBack = () => openChangeDialog(api, hueOf, { title, change: () => ({ version }) });
    const last = isCurrent
      ? html("span", { class: "tag" }, "current")
      : button("Roll back", rollBack, { class: "quiet", "aria-label": title, "data-focus": title });
    return html(
      "li",
      {},
      html("b", {}, `v${version}`),
      html("bdi", {}, summary),
      html("span", { class: "muted" }, `${by} · `, html("time", { datetime: at }, moment(at))),
      html("span", { class: "actions" }, details?.toggle, last),
      details?.panel,
    );
  }

  /** @param {HistoryEntry[]} versions One more than is shown, if there is one, to compare the last with. */
  function drawEntries(versions) {
    const known = details;
    details = new Map();
    return versions.slice(0, shown).map((entry, index) => {
      const earlier = versions.at(index + 1)?.version;
      const key = `${earlier} ${entry.version} ${entry.at}`;
      if (earlier) details.set(key, known.get(key) ?? createDetails(api, hueOf, earlier, entry.version));
      return drawEntry(entry, index === 0, details.get(key));
    });
  }

  /** Starts from the newest every time, since the list grows at that end. @param {number} count */
  function load(count) {
    shown = count;
    ifLatest(
      api.history(count + 1),
      ({ versions }) => {
        // Drawing moves the kept buttons, which drops the focus, so its place is noted first.
        const restoreFocus = list.contains(document.activeElement) ? rememberFocus() : undefined;
        fill(list, ...drawEntries(versions));
        restoreFocus?.();
        footer.hidden = versions.length <= count;
        alert.textContent = "";
      },
      (error) => (alert.textContent = explain(error)),
    );
  }

  return { element: card("History", [], list, alert, footer), show: () => load(shown) };
}
