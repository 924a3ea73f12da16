// The changes that can be made to a ring's nodes, each through a preview.

import { openChangeDialog } from "./change-dialog.js";
import { html } from "./dom.js";
import { field, input } from "./widgets.js";

/** @import { RingApi } from "./api.js" */
/** @import { HueOf } from "./types.js" */

/** @param {number} value */
const weightInput = (value) => input({ type: "number", min: 0, step: "any", required: true, value });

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
        change: () => ({
          add: [{ id: id.value, address: address.value, zone: zone.value, weight: weight.valueAsNumber }],
        }),
        check(ring) {
          // Adding it again would replace it.
          if (ring?.nodes.some((node) => node.id === id.value))
            throw new Error(`The ring already has a node “${id.value}”.`);
        },
      });
    },

    /** @param {string} id @param {number} present */
    reweight(id, present) {
      const weight = weightInput(present);
      propose({
        title: `Reweight ${id}`,
        fields: field("Weight", weight),
        change: () => ({ patch: { id, weight: weight.valueAsNumber } }),
      });
      weight.select();
    },

    /** @param {string} id @param {"up" | "down"} state */
    mark: (id, state) => propose({ title: `Mark ${id} ${state}`, change: () => ({ patch: { id, state } }) }),

    /** @param {string} id */
    remove: (id) => propose({ title: `Remove ${id}`, change: () => ({ remove: [id] }) }),
  };
}

/** @typedef {ReturnType<typeof nodeActions>} NodeActions */
