// The changes that can be made to a ring as a whole.

import { openChangeDialog } from "./change-dialog.js";
import { openDialog } from "./dialog.js";
import { html } from "./dom.js";
import { editedFields } from "./edits.js";
import { counted } from "./format.js";
import { ignoring, isFinal, whileRacing } from "./request.js";
import { createRingFields, settingsOf } from "./ring-fields.js";

/** @import { RingApi } from "./api.js" */
/** @import { HueOf, Ring, Snapshot } from "./types.js" */

/** @param {RingApi} api @param {HueOf} hueOf @param {Snapshot} snapshot */
export function openRingSettings(api, hueOf, { ring, algorithm, algorithms }) {
  const fields = createRingFields(ring, algorithms);
  const initial = fields.read();
  /** @param {Ring} ring */
  const factsOf = (ring) => ({
    mode: ring.mode,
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

/** @param {RingApi} api @param {Snapshot} seen */
export function openDeleteRing(api, seen) {
  const { name, nodes, handoff, version } = seen.ring;

  /** @param {boolean} force */
  async function deleteIfSame(force) {
    const present = await api.read().catch(ignoring("ring_not_found"));
    if (!present) return;
    // Only the ring that was seen has that version, however it has changed since.
    const then = await api.read({ version }).catch((error) => (isFinal(error) ? undefined : Promise.reject(error)));
    if (then?.etag !== seen.etag) throw new Error("Another ring has this name now, so nothing was deleted.");
    await api.delete(present.etag, force);
  }

  const stakes = `It has ${counted(nodes.length, "node")}${handoff ? ", and a handoff under way" : ""}.`;
  const undo = "This page can bring it back while the server keeps it, which is a day by default.";
  openDialog({
    title: `Delete ${name}`,
    action: () => "Delete",
    content: [
      html("p", { class: "notice" }, `${stakes} Every lookup in it will fail.`),
      html("p", { class: "muted" }, undo),
    ],
    submit: ({ force }) => whileRacing(() => deleteIfSame(force)).then(() => `Deleted ${name}`),
  });
}
