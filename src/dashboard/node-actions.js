// The changes that can be made to a ring's nodes, each through a preview.

import { openChangeDialog } from "./change-dialog.js";
import { html } from "./dom.js";
import { editedFields } from "./edits.js";
import { membersOf } from "./members.js";
import { createDetailFields, weightInput } from "./node-fields.js";
import { field, input } from "./widgets.js";

/** @import { RingApi } from "./api.js" */
/** @import { Proposal } from "./change-dialog.js" */
/** @import { Algorithm, HueOf, Ring, RingNode } from "./types.js" */

/** @param {RingNode} [node] */
function factsOfNode(node) {
  if (!node) return { state: "removed" };
  const { address, weight, zone, state, meta } = node;
  const labels = Object.entries(meta).map(([name, value]) => [`meta.${name}`, value]);
  return { address, weight: String(weight), zone, state, ...Object.fromEntries(labels) };
}

/** @param {RingApi} api @param {HueOf} hueOf */
export function nodeActions(api, hueOf) {
  /** @param {RingNode} node @param {Proposal} proposal */
  function propose(node, proposal) {
    const factsOf = (/** @type {Ring} */ ring) => factsOfNode(membersOf(ring).find(({ id }) => id === node.id));
    openChangeDialog(api, hueOf, { ...proposal, subject: { seen: factsOfNode(node), factsOf } });
  }

  return {
    /** @param {Algorithm["weights"]} weights @param {(id: string) => void} onAdded */
    add(weights, onAdded) {
      const id = input({ required: true, placeholder: "cache-e" });
      const weight = weightInput(1, weights);
      const details = createDetailFields();
      const fields = [field("Id", id), weights !== "none" && field("Weight", weight), ...details.elements];
      const newId = () => id.value.trim();
      openChangeDialog(api, hueOf, {
        title: "Add a node",
        fields: [html("div", { class: "fields" }, ...fields)],
        change: () => ({ add: [{ id: newId(), weight: weight.valueAsNumber, ...details.read() }] }),
        check(ring) {
          // Adding it again would replace it.
          if (ring?.nodes.some((node) => node.id === newId()))
            throw new Error(`The ring already has a node “${newId()}”.`);
        },
        onDone: () => onAdded(newId()),
      });
    },

    /** @param {RingNode} node */
    edit(node) {
      const details = createDetailFields(node);
      const initial = details.read();
      propose(node, {
        title: `Edit ${node.id}`,
        fields: [html("div", { class: "fields" }, ...details.elements)],
        change: () => ({ patch: { id: node.id, ...editedFields(initial, details.read()) } }),
      });
    },

    /** @param {RingNode} node @param {Algorithm["weights"]} weights */
    reweight(node, weights) {
      const weight = weightInput(node.weight, weights);
      propose(node, {
        title: `Reweight ${node.id}`,
        fields: [field("Weight", weight)],
        change: () => ({ patch: { id: node.id, weight: weight.valueAsNumber } }),
      });
      weight.select();
    },

    /** @param {RingNode} node @param {"up" | "down"} state */
    mark: (node, state) =>
      propose(node, { title: `Mark ${node.id} ${state}`, change: () => ({ patch: { id: node.id, state } }) }),

    /** Makes a pending node a holder, as it registered. @param {RingNode} node */
    admit: (node) =>
      propose(node, {
        title: `Add ${node.id}`,
        change: () => ({ add: [{ id: node.id }] }),
        check(ring) {
          // Adding it would replace it, or make a node with none of what it registered.
          if (!ring?.nodes.some(({ id, pending }) => id === node.id && pending))
            throw new Error(`The node “${node.id}” is no longer pending.`);
        },
      }),

    /** @param {RingNode} node */
    remove: (node) => propose(node, { title: `Remove ${node.id}`, change: () => ({ remove: [node.id] }) }),
  };
}

/** @typedef {ReturnType<typeof nodeActions>} NodeActions */
