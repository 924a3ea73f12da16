// Follows one ring, and delivers a whole snapshot of each version that there is time to show.

import { isProblem } from "./api.js";
import { readEvents } from "./event-stream.js";
import { loadsOf } from "./loads.js";
import { Points } from "./points.js";
import { sleep } from "./timing.js";

/** @import { RingApi } from "./api.js" */
/** @import { Ring, Snapshot } from "./types.js" */

/**
 * @typedef {object} Listener
 * @property {(snapshot: Snapshot) => void} snapshot
 * @property {() => void} missing
 * @property {() => void} connected
 * @property {(error: unknown) => void} failed Another attempt follows.
 */

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 8000;
/** Keeps a ring that changes all the time from hogging the page and the server. */
const REST_MS = 200;

/** @param {RingApi} api @param {Listener} listener @param {AbortSignal} stop */
export function followRing(api, listener, stop) {
  // A browser allows six connections to a server across all its tabs, so a hidden tab gives its own up.
  let visit = new AbortController();
  const followIfVisible = () => {
    visit.abort();
    visit = new AbortController();
    if (!document.hidden) keepConnected(api, listener, AbortSignal.any([stop, visit.signal]));
  };
  document.addEventListener("visibilitychange", followIfVisible, { signal: stop });
  followIfVisible();
}

/** @param {RingApi} api @param {Listener} listener @param {AbortSignal} stop */
async function keepConnected(api, listener, stop) {
  let retryMs = FIRST_RETRY_MS;
  while (!stop.aborted) {
    const opened = Date.now();
    const error = await followConnection(api, listener, stop);
    if (stop.aborted) return;
    if (isProblem(error, "ring_not_found")) listener.missing();
    else listener.failed(error);
    if (Date.now() - opened > LONGEST_RETRY_MS) retryMs = FIRST_RETRY_MS;
    await sleep(retryMs, stop);
    retryMs = Math.min(2 * retryMs, LONGEST_RETRY_MS);
  }
}

/**
 * @param {RingApi} api @param {Listener} listener @param {AbortSignal} stop
 * @returns {Promise<unknown>} Why the connection ended.
 */
async function followConnection(api, listener, stop) {
  const connection = new AbortController();
  const signal = AbortSignal.any([stop, connection.signal]);
  /** @type {Ring | undefined} */
  let waiting;
  let isLoading = false;
  let deletions = 0;

  async function loadWaiting() {
    isLoading = true;
    while (waiting && !signal.aborted) {
      const [ring, deletionsBefore] = [waiting, deletions];
      waiting = undefined;
      const [points, balance] = await Promise.all([
        api.points(ring.version, signal),
        api.balance(ring.version, signal),
      ]);
      if (deletions === deletionsBefore)
        listener.snapshot({ ring, balance, loads: loadsOf(balance), points: new Points(points) });
      await sleep(REST_MS, signal);
    }
    isLoading = false;
  }

  try {
    for await (const { event, data } of readEvents(await api.watch(signal))) {
      listener.connected();
      if (event === "deleted") {
        waiting = undefined;
        deletions++;
        listener.missing();
      } else if (event === "ring") {
        waiting = JSON.parse(data);
        // A new connection starts with the present version, so dropping this one is the retry.
        if (!isLoading) loadWaiting().catch((error) => connection.abort(error));
      }
    }
    connection.abort(new Error("The server closed the connection."));
  } catch (error) {
    connection.abort(error);
  }
  return connection.signal.reason;
}
