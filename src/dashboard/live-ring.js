// Follows one ring, and delivers a whole snapshot of each version that there is time to show.

import { listAlgorithms } from "./api.js";
import { loadsOf } from "./loads.js";
import { SAMPLE_KEYS } from "./mosaic.js";
import { Points } from "./points.js";
import { poll } from "./poll.js";
import { isProblem } from "./request.js";
import { ifSlow } from "./timing.js";

/** @import { RingApi } from "./api.js" */
/** @import { Algorithm, Ring, Snapshot } from "./types.js" */

/**
 * @typedef {object} Listener
 * @property {(snapshot: Snapshot) => void} snapshot
 * @property {(staleSeconds: number) => void} confirmed The last snapshot is what the server has.
 * @property {() => void} missing
 * @property {() => void} slow
 * @property {(error: unknown) => void} failed Another attempt follows.
 */

const PAUSE_MS = 1000;
const SLOW_MS = 3000;

/**
 * @param {RingApi} api @param {number | undefined} version A past one to stay at.
 * @param {Listener} listener @param {AbortSignal} stop
 */
export function followRing(api, version, listener, stop) {
  let held = { etag: "", version: 0 };
  /** @type {Algorithm[]} */
  let algorithms = [];

  /** @param {Ring} ring @param {string} etag @returns {Promise<Snapshot>} */
  async function load(ring, etag) {
    const isOwn = (/** @type {Algorithm} */ { name }) => name === ring.algorithm;
    const [exported, balance] = await Promise.all([api.points(ring.version, stop), api.balance(ring.version, stop)]);
    if (!algorithms.some(isOwn)) algorithms = await listAlgorithms();
    return {
      ring,
      etag,
      // In a rolling upgrade, the list may come from an older replica.
      algorithm: algorithms.find(isOwn) ?? { name: ring.algorithm, about: "", weights: "any", settings: [] },
      algorithms,
      balance,
      loads: loadsOf(balance),
      points: exported && new Points(exported),
      sample: exported || balance.max_load === 0 ? [] : await api.owners(SAMPLE_KEYS, ring.version, stop),
    };
  }

  async function check() {
    const { ring, etag, staleSeconds } = await api.read({ version, held: held.etag, signal: stop });
    // Behind a balancer, a replica that is cut off would take turns with the others.
    if (ring && !(staleSeconds && ring.version < held.version)) {
      listener.snapshot(await load(ring, etag));
      held = { etag, version: ring.version };
    }
    listener.confirmed(staleSeconds);
  }

  /** @param {unknown} error */
  function fail(error) {
    if (stop.aborted) return;
    if (!isProblem(error, "ring_not_found")) return listener.failed(error);
    held = { etag: "", version: 0 };
    listener.missing();
  }

  poll(PAUSE_MS, stop, () => ifSlow(check(), SLOW_MS, listener.slow).catch(fail));
}
