// Keeps the page current by asking. A stream would hold one of the six connections that a browser allows to a server
// across all its tabs, and would look the same when idle as when dead.

import { sleep } from "./timing.js";

const reasons = new EventTarget();

/** Cuts every poll's pause short. */
export const pollNow = () => void reasons.dispatchEvent(new Event("poll"));

document.addEventListener("visibilitychange", pollNow);

/**
 * Runs `work` again and again, one at a time, while the tab is visible.
 * @param {number} pauseMs @param {AbortSignal} stop @param {() => Promise<unknown>} work It must not throw.
 */
export async function poll(pauseMs, stop, work) {
  while (!stop.aborted) {
    const pause = new AbortController();
    reasons.addEventListener("poll", () => pause.abort(), { signal: pause.signal });
    if (!document.hidden) await work();
    await sleep(pauseMs, pause.signal);
    pause.abort();
  }
}
