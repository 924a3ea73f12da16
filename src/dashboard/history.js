// A ring's versions, newest first, each with what it changed and a way back to it.

import { mayWrite } from "./access.js";
import { openChangeDialog } from "./change-dialog.js";
import { describeDiff } from "./diff.js";
import { fill, html, rememberFocus } from "./dom.js";
import { moment } from "./format.js";
import { explain } from "./request.js";
import { ringLink } from "./route.js";
import { latestOnly } from "./timing.js";
import { button, card, failure, input } from "./widgets.js";

/** @import { RingApi } from "./api.js" */
/** @import { HistoryEntry, HueOf, Snapshot } from "./types.js" */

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

  function onToggle() {
    panel.hidden = !panel.hidden;
    toggle.setAttribute("aria-expanded", String(!panel.hidden));
    if (!panel.hidden && !isAsked) load();
  }

  async function load() {
    isAsked = true;
    fill(panel, html("p", { class: "empty" }, "Working out what moved…"));
    try {
      fill(panel, gap, ...describeDiff(await api.diff(from, to), hueOf, "past"));
    } catch (error) {
      fill(panel, failure(explain(error), load));
    }
  }

  return { toggle, panel };
}

/** @param {RingApi} api @param {HueOf} hueOf @param {number} [opened] The past version on show, if one is. */
export function createHistory(api, hueOf, opened) {
  const list = html("ol", { class: "history" });
  const trouble = html("div");
  const operators = input({ type: "checkbox", onchange: () => load(PAGE_SIZE) });
  const filter = html("label", { class: "option" }, operators, "Operators' changes only");
  const older = button("Show older", () => load(shown + 4 * PAGE_SIZE));
  const footer = html("footer", { hidden: true }, older);
  const ifLatest = latestOnly();
  let shown = PAGE_SIZE;
  let onShow = 0;
  /** Kept from one drawing to the next, so that a live update closes none. @type {Map<string, Details>} */
  let details = new Map();
  /** @typedef {ReturnType<typeof createDetails>} Details */

  /** @param {HistoryEntry} entry @param {Details} [details] */
  function drawEntry({ version, at, by, summary }, details) {
    const isCurrent = opened === undefined && version === onShow;
    const title = `Roll back to version ${version}`;
    const onDone = () => (location.hash = ringLink(api.name));
    const rollBack = () => openChangeDialog(api, hueOf, { title, change: () => ({ version }), onDone });
    const last = isCurrent
      ? html("span", { class: "tag" }, "current")
      : mayWrite() && button("Roll back", rollBack, { class: "quiet", "aria-label": title, "data-focus": title });
    const label = `Open version ${version}`;
    const link = { href: ringLink(api.name, version), title: label, "aria-label": label, "data-focus": label };
    return html(
      "li",
      {},
      html("b", {}, version === onShow ? `v${version}` : html("a", link, `v${version}`)),
      html("bdi", {}, summary),
      html("span", { class: "muted" }, `${by} · `, html("time", { datetime: at }, moment(at))),
      html("span", { class: "actions" }, details?.toggle, last),
      details?.panel,
    );
  }

  /** @param {HistoryEntry[]} versions */
  function drawEntries(versions) {
    const known = details;
    details = new Map();
    return versions.map((entry) => {
      const { previous, version, at } = entry;
      const key = `${previous} ${version} ${at}`;
      if (previous) details.set(key, known.get(key) ?? createDetails(api, hueOf, previous, version));
      return drawEntry(entry, details.get(key));
    });
  }

  /** Starts from the newest every time, since the list grows at that end. @param {number} count */
  function load(count) {
    shown = count;
    ifLatest(
      api.history(count, operators.checked),
      ({ versions, next }) => {
        // Drawing moves the kept buttons, which drops the focus, so its place is noted first.
        const restoreFocus = list.contains(document.activeElement) ? rememberFocus() : undefined;
        fill(list, ...drawEntries(versions));
        restoreFocus?.();
        footer.hidden = next === null;
        fill(trouble);
      },
      (error) =>
        fill(
          trouble,
          failure(explain(error), () => load(count)),
        ),
    );
  }

  return {
    element: card("History", [filter], list, trouble, footer),

    /** @param {Snapshot} snapshot */
    show({ ring }) {
      onShow = ring.version;
      load(shown);
    },
  };
}
