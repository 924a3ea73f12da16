// What each node holds, against what its weight asks for. Copies count, since they take room as owned keys do.

import { percent } from "./format.js";

/** @import { Balance } from "./types.js" */
/** @typedef {{owns: number, holds: number, ideal: number, load: number}} Load */

/**
 * The server's `ideal` is a part of one copy. This shares out all of them by weight, except that no node can hold a
 * key twice: what a heavy node has no room for falls to the others.
 * @param {Balance} balance @returns {Map<string, Load>}
 */
export function loadsOf({ nodes }) {
  // Fewer than the ring's `copies` if it is short of nodes.
  let copiesLeft = Math.round(nodes.reduce((sum, node) => sum + node.holds, 0));
  let weightLeft = 1;
  const loads = new Map();
  for (const { id, share, holds, ideal: weight } of nodes.toSorted((a, b) => b.ideal - a.ideal)) {
    const ideal = weight && Math.min(1, (copiesLeft * weight) / Math.max(weight, weightLeft));
    if (ideal === 1) [copiesLeft, weightLeft] = [copiesLeft - 1, weightLeft - weight];
    loads.set(id, { owns: share, holds, ideal, load: ideal ? holds / ideal : 0 });
  }
  return loads;
}

/** In lines. @param {Load} load @param {number} copies */
export const describeLoad = ({ owns, holds }, copies) =>
  copies > 1
    ? [`holds ${percent(holds)} of the keys`, `and owns ${percent(owns)}`]
    : [`owns ${percent(owns)} of the keys`];
