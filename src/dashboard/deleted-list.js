// The deleted rings that are still kept. Each links to its page, where it can be brought back.

import { hasStore } from "./access.js";
import { listDeletedRings } from "./api.js";
import { html, redraw } from "./dom.js";
import { moment } from "./format.js";
import { ringLink } from "./route.js";
import { latestOnly } from "./timing.js";

/** @import { DeletedRing, RingSummary } from "./types.js" */

const MOST_SHOWN = 50;

/** @param {DeletedRing} ring */
function drawLink({ name, at }) {
  const when = html("span", { class: "muted" }, moment(at));
  return html(
    "li",
    {},
    html("a", { href: ringLink(name), "data-focus": `deleted ${name}` }, html("bdi", {}, name), " ", when),
  );
}

export function createDeletedList() {
  const list = html("ul");
  const element = html("details", { class: "deleted", hidden: true }, html("summary", {}, "Recently deleted"), list);
  const ifLatest = latestOnly();
  /** @type {string | undefined} */
  let loadedFor;

  return {
    element,

    /** This list costs the store a query, so it is read only when the others change. @param {RingSummary[]} live */
    showBeside(live) {
      const names = new Set(live.map((ring) => ring.name));
      const key = JSON.stringify([...names]);
      if (!hasStore() || key === loadedFor) return;
      loadedFor = key;
      ifLatest(
        listDeletedRings(),
        (deleted) => {
          const shown = deleted.filter((ring) => !names.has(ring.name)).slice(0, MOST_SHOWN);
          element.hidden = shown.length === 0;
          redraw(list, ...shown.map(drawLink));
        },
        () => (loadedFor = undefined),
      );
    },
  };
}
