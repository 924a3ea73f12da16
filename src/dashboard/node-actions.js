// The changes that can be made to a ring's nodes, each through a preview.

import { openChangeDialog } from "./change-dialog.js";
import { html } from "./dom.js";
import { field, input } from "./widgets.js";

/** @import { RingApi } from "./api.js" */
/** @import { HueOf, Ring, RingNode } from "./types.js" */

/** @param {number} value */
const weightInput = (value) => input({ type: "number", min: 0, step: "any", required: true, value });

/**
 * Writing a node replaces its fields, so the ones that stay must be sent too.
 * @param {Ring} ring @param {string} id @param {Partial<RingNode>} fields
 */
function edit(ring, id, fields) {
  const node = ring.nodes.find((node) => node.id === id);
  if (!node) throw new Error(`The ring no longer has a node “${id}”.`);
  return { add: [{ ...node, ...fields }] };
}

/** @param {RingApi} api @param {HueOf} hueOf */
export function nodeActions(api, hueOf) {
  const propose = openChangeDialog.bind(null, api, hueOf);
  return {
    add() {
      const id = input({ required: true, placeholder: "cache-e" });
      const address = input({ placeholder: "Same as the id" });
      const zone = input({ placeholder: "None" });
      const weight = weightInput(1);
      const fields = [field("Id", id), field("Weight", weight), field("Address", address), field("Zone", zone)];
      propose({
        title: "Add a node",
        fields: html("div", { class: "fields" }, ...fields),
        change(ring) {
          if (ring.nodes.some((node) => node.id === id.value))
            throw new Error(`The ring already has a node “${id.value}”.`);
          return { add: [{ id: id.value, address: address.value, zone: zone.value, weight: weight.valueAsNumber }] };
        },
      });
    },

    /** @param {string} id @param {number} present */
    reweight(id, present) {
      const weight = weightInput(present);
      propose({
        title: `Reweight ${id}`,
        fields: field("Weight", weight),
        change: (ring) => edit(ring, id, { weight: weight.valueAsNumber }),
      });
      weight.select();
    },

    /** @param {string} id @param {"up" | "down"} state */
    mark: (id, state) => propose({ title: `Mark ${id} ${state}`, change: (ring) => edit(ring, id, { state }) }),

    /** @param {string} id */
    remove: (id) => propose({ title: `Remove ${id}`, change: () => ({ remove: [id] }) }),
  };
}

/** @typedef {ReturnType<typeof nodeActions>} NodeActions */
