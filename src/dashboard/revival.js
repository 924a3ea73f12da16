// The offer to bring back a deleted ring, for as long as the server keeps it.

import { mayWrite } from "./access.js";
import { openChangeDialog } from "./change-dialog.js";
import { fill, html } from "./dom.js";
import { moment } from "./format.js";
import { latestOnly } from "./timing.js";
import { button } from "./widgets.js";

/** @import { RingApi } from "./api.js" */
/** @import { DeletedRing, HueOf } from "./types.js" */

/** @param {RingApi} api @param {HueOf} hueOf */
export function createRevival(api, hueOf) {
  const element = html("div", { class: "card revival", hidden: true });
  const ifLatest = latestOnly();
  /** @type {number | undefined} */
  let offered;

  /** @param {DeletedRing} deleted */
  function propose({ name, version }) {
    openChangeDialog(api, hueOf, {
      title: `Bring back ${name}`,
      change: () => ({ version }),
      check(ring) {
        // The rollback would delete that ring in its turn.
        if (ring) throw new Error(`There is a ring named “${name}” again.`);
      },
    });
  }

  /** @param {DeletedRing} [deleted] */
  function draw(deleted) {
    if (deleted?.version === offered) return;
    offered = deleted?.version;
    element.hidden = !deleted;
    if (!deleted) return fill(element);
    const when = html("time", { datetime: deleted.at }, moment(deleted.at));
    fill(
      element,
      html("p", {}, "Deleted on ", when, ". It is kept for now, with its history and tracked keys."),
      mayWrite() && button("Bring it back", () => propose(deleted), { class: "primary", "data-focus": "revive" }),
    );
  }

  return {
    element,
    // The page says enough without the offer.
    offer: () => ifLatest(api.lastDeleted(), draw, () => draw()),
    withdraw: () => ifLatest(Promise.resolve(undefined), draw, () => {}),
  };
}
