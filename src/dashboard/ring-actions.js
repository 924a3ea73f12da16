// The changes that can be made to a ring as a whole.

import { openChangeDialog } from "./change-dialog.js";
import { openDialog } from "./dialog.js";
import { html } from "./dom.js";
import { editedFields } from "./edits.js";
import { counted } from "./format.js";
import { createRingFields, settingsOf } from "./ring-fields.js";

/** @import { RingApi } from "./api.js" */
/** @import { HueOf, Ring, Snapshot } from "./types.js" */

/** @param {RingApi} api @param {HueOf} hueOf @param {Snapshot} snapshot */
export function openRingSettings(api, hueOf, { ring, algorithm, algorithms }) {
  const fields = createRingFields(ring, algorithms);
  const initial = fields.read();
  /** @param {Ring} ring */
  const factsOf = (ring) => ({
    algorithm: ring.algorithm,
    copies: String(ring.copies),
    ...settingsOf(ring, algorithm),
  });
  openChangeDialog(api, hueOf, {
    title: `Settings of ${ring.name}`,
    fields: fields.elements,
    change() {
      const chosen = fields.read();
      // Another algorithm starts from its own defaults, so it needs every field.
      return { ring: chosen.algorithm === initial.algorithm ? editedFields(initial, chosen) : chosen };
    },
    check(present) {
      // The write would create it anew.
      if (!present) throw new Error("The ring has been deleted.");
    },
    subject: { seen: factsOf(ring), factsOf },
  });
}

/** @param {RingApi} api @param {Ring} ring */
export function openDeleteRing(api, { name, nodes }) {
  openDialog({
    title: `Delete ${name}`,
    action: () => "Delete",
    content: [
      html("p", { class: "notice" }, `It has ${counted(nodes.length, "node")}. Every lookup in it will fail.`),
      html(
        "p",
        { class: "muted" },
        "This page can bring it back while the server keeps it, which is a day by default.",
      ),
    ],
    submit: () => api.delete().then(() => `Deleted ${name}`),
  });
}
