/** @import { Ring } from "./types.js" */

/** A ring's nodes, and then those that only the other side of its handoff has. @param {Ring} ring */
export const membersOf = (ring) => [...ring.nodes, ...(ring.handoff?.other_nodes ?? [])];

/** The nodes among which the ring places its keys. A pending one is only listed. @param {Ring} ring */
export const placedNodesOf = (ring) => ring.nodes.filter((node) => !node.pending);
