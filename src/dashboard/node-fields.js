// The controls for a node's fields.

import { field, input, textarea } from "./widgets.js";

/** @import { Algorithm, RingNode } from "./types.js" */

/** @param {number} value @param {Algorithm["weights"]} weights */
export const weightInput = (value, weights) =>
  input({ type: "number", min: 0, step: weights === "whole" ? 1 : "any", required: true, value });

/** @param {Record<string, string>} meta */
function labelsInput(meta) {
  // A name may hold "=" and a value a line break, so a line that is left alone is not parsed.
  const initial = new Map(Object.entries(meta).map((pair) => [pair.join("=").replace(/[\r\n]/g, " "), pair]));
  const control = textarea({ rows: 3, placeholder: "rack=r4" }, [...initial.keys()].join("\n"));

  /** @param {string} line */
  function parse(line) {
    const pair = /^([^=]+)=(.*)$/s.exec(line)?.slice(1);
    if (!pair) throw new Error(`Write the label “${line}” as name=value.`);
    return pair.map((text) => text.trim());
  }

  const lines = () => control.value.split("\n").filter((line) => line.trim());
  return { control, read: () => Object.fromEntries(lines().map((line) => initial.get(line) ?? parse(line))) };
}

/** A node's address, zone and labels. @param {RingNode} [node] The one to start from. */
export function createDetailFields(node) {
  const address = input({ placeholder: "Same as the id", value: node?.address === node?.id ? "" : node?.address });
  const zone = input({ placeholder: "None", value: node?.zone });
  const labels = labelsInput(node?.meta ?? {});
  return {
    elements: [field("Address", address), field("Zone", zone), field("Labels, one name=value a line", labels.control)],
    read: () => ({ address: address.value.trim(), zone: zone.value.trim(), meta: labels.read() }),
  };
}
