// A data ring that was restored or undeleted gives no holders until an operator says that it matches the data.

import { mayWrite } from "./access.js";
import { openDialog } from "./dialog.js";
import { drawerOf, html } from "./dom.js";
import { ignoring } from "./request.js";
import { button } from "./widgets.js";

/** @import { RingApi } from "./api.js" */
/** @import { Snapshot } from "./types.js" */

const CAUSE =
  "This ring was restored or undeleted, and its data may have moved since. It gives no holders until it is confirmed.";
const STAKES =
  "Confirm only if the keys are on the nodes where this ring places them. If they are not, reads will miss them.";

/** @param {RingApi} api @param {Snapshot} seen */
function openConfirm(api, seen) {
  async function submit() {
    const confirmed = await api.confirm(seen.etag).catch(ignoring("precondition_failed"));
    if (!confirmed && (await api.read()).ring?.unconfirmed)
      throw new Error("The ring has changed, so it was not confirmed. Close this, and look at it again.");
    return `${api.name} is confirmed`;
  }

  const content = [html("p", { class: "notice" }, STAKES)];
  openDialog({ title: `Confirm ${api.name}`, action: () => "Confirm", content, submit });
}

/** @param {RingApi} api */
export function createConfirmation(api) {
  const element = html("section", { class: "notice unconfirmed", "aria-label": "Unconfirmed", hidden: true });
  const draw = drawerOf(element);

  return {
    element,

    /** @param {Snapshot} snapshot */
    show(snapshot) {
      element.hidden = !snapshot.ring.unconfirmed;
      const attributes = { class: "primary", "data-focus": "confirm ring" };
      draw(snapshot.etag, () => [
        html("p", {}, CAUSE),
        mayWrite() && button("Confirm the ring", () => openConfirm(api, snapshot), attributes),
      ]);
    },
  };
}
