// Makes sure that the change that is written is the one that the user read about.

import { ignoring, isProblem } from "./request.js";

/** @import { RingApi } from "./api.js" */
/** @import { Change, Diff, FieldChange, Ring } from "./types.js" */
/** @typedef {Record<string, string | undefined>} Facts */

/**
 * @typedef {object} Rules
 * @property {(ring?: Ring) => void} [check] Throws if the ring, or the lack of one, rules the change out.
 * @property {{seen: Facts, factsOf: (ring: Ring) => Facts}} [subject] What the change is about, as the user saw it.
 */

/** @typedef {{change: Change, diff: Diff, etag: string, byOthers: FieldChange[], mayHandOff: boolean}} Plan */

export const WENT_THROUGH = "It went through: the ring already has this change.";
const HAS_BEGUN = "It went through: the handoff has begun.";

/** Each is lost only to a write that lands within a few round trips. */
const ATTEMPTS = 8;
/** How much more of the keys may move than the preview said. */
const LEEWAY = 0.02;

/** @param {Facts} seen @param {Facts} present @returns {FieldChange[]} */
const differences = (seen, present) =>
  Object.keys({ ...seen, ...present })
    .filter((field) => seen[field] !== present[field])
    .map((field) => ({ field, from: seen[field] ?? null, to: present[field] ?? null }));

/**
 * The preview is tied to the version that was checked, and the write to the version that was previewed.
 * @param {RingApi} api @param {Change} change @param {Rules} rules
 * @returns {Promise<Plan>}
 */
export async function makePlan(api, change, { check, subject }) {
  for (let attempt = 1; ; attempt++) {
    const read = await api.read().catch(ignoring("ring_not_found"));
    check?.(read?.ring);
    const byOthers = subject && read?.ring ? differences(subject.seen, subject.factsOf(read.ring)) : [];
    const mayHandOff = read?.ring !== undefined && !read.ring.handoff;
    try {
      return { change, byOthers, mayHandOff, ...(await api.preview(change, read?.etag)) };
    } catch (error) {
      if (!isProblem(error, "precondition_failed") || attempt === ATTEMPTS) throw error;
    }
  }
}

/** Whether agreeing to one plan is agreeing to the other. @param {Plan} agreed @param {Plan} fresh */
function covers(agreed, fresh) {
  const wording = (/** @type {Plan} */ { byOthers, diff }) =>
    JSON.stringify([byOthers, diff.added, diff.removed, diff.changes, diff.doubts, diff.zone_skew !== undefined]);
  return (
    wording(agreed) === wording(fresh) &&
    fresh.diff.moved <= agreed.diff.moved + LEEWAY &&
    fresh.diff.holders_moved <= agreed.diff.holders_moved + LEEWAY
  );
}

/**
 * On a busy ring the previewed version is always gone, so the plan is made again, and written if it is as good.
 * @param {RingApi} api @param {Plan} agreed @param {Rules} rules
 * @param {{force: boolean, settleSeconds?: number}} how With `settleSeconds`, the change begins a handoff.
 * @returns {Promise<string | undefined>} What was done, or nothing if the user must look again.
 */
export async function carryOut(api, agreed, rules, how) {
  const { change, diff } = agreed;
  const isHandoff = how.settleSeconds !== undefined;
  let { etag } = agreed;
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const written = await api.apply(change, etag, { ...how, remap: diff.remap }).catch(ignoring("precondition_failed"));
    if (written) return isHandoff ? "The handoff has begun" : `Version ${written.version}: ${diff.summary}`;
    const fresh = await makePlan(api, change, rules).catch(() => undefined);
    if (!fresh?.mayHandOff && isHandoff) return (await api.isHandingOff(diff)) ? HAS_BEGUN : undefined;
    if (!fresh || !covers(agreed, fresh)) return (await api.has(change)) ? WENT_THROUGH : undefined;
    etag = fresh.etag;
  }
  return undefined;
}
