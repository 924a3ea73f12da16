// Makes sure that the change that is written is the one that the user read about.

import { ATTEMPTS, ignoring, isProblem, whileRacing } from "./request.js";

/** @import { RingApi } from "./api.js" */
/** @import { Change, Diff, FieldChange, Mode, Ring } from "./types.js" */
/** @typedef {Record<string, string | undefined>} Facts */

/**
 * @typedef {object} Rules
 * @property {(ring?: Ring) => void} [check] Throws if the ring, or the lack of one, rules the change out.
 * @property {{seen: Facts, factsOf: (ring: Ring) => Facts}} [subject] What the change is about, as the user saw it.
 */

/**
 * @typedef {object} Plan
 * @property {Change} change
 * @property {Diff} diff
 * @property {string} etag
 * @property {FieldChange[]} byOthers What others have done to the subject since the user saw it.
 * @property {string} gist All that the user agrees to, but for the shares.
 * @property {boolean} mayHandOff
 * @property {Mode} [mode] The ring's, before the change.
 */

export const WENT_THROUGH = "It went through: the ring already has this change.";
const HAS_BEGUN = "It went through: the handoff has begun.";
const NO_NODE_LEFT = "the ring would be left with no node to answer, so every lookup would fail";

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
export function makePlan(api, change, { check, subject }) {
  return whileRacing(async () => {
    const read = await api.read().catch(ignoring("ring_not_found"));
    const ring = read?.ring;
    check?.(ring);
    const { diff, etag } = await api.preview(change, read?.etag).catch((error) => {
      if (ring?.mode !== "data" || !isProblem(error, "handoff_required")) throw error;
      // Not even a handoff can make it, and only a preview of that says why.
      return api.preview(change, read?.etag, true);
    });
    // The server lets the last node leave unquestioned, since nodes do that by themselves.
    if (diff.doubts.length === 0 && diff.transfers.some(({ to }) => to === null)) diff.doubts.push(NO_NODE_LEFT);
    const byOthers = subject && ring ? differences(subject.seen, subject.factsOf(ring)) : [];
    // A rollback removes whichever nodes have registered since, and they register again.
    const passing = new Set(
      "version" in change ? ring?.nodes.filter((node) => node.self_registered).map(({ id }) => id) : [],
    );
    const removed = diff.removed.filter((id) => !passing.has(id));
    const gist = JSON.stringify([
      byOthers,
      diff.added,
      removed,
      diff.changes,
      diff.doubts,
      diff.handoff_required,
      diff.gaining?.map(({ id }) => id),
      diff.zone_skew !== undefined,
    ]);
    return { change, diff, etag, byOthers, gist, mayHandOff: ring !== undefined && !ring.handoff, mode: ring?.mode };
  });
}

/** Whether agreeing to one plan is agreeing to the other. @param {Plan} agreed @param {Plan} fresh */
function covers(agreed, fresh) {
  return (
    agreed.gist === fresh.gist &&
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
    if (isHandoff && !fresh?.mayHandOff)
      return (await api.handoff()).handoff?.change === diff.summary ? HAS_BEGUN : undefined;
    if (!fresh || !covers(agreed, fresh)) return (await api.has(change)) ? WENT_THROUGH : undefined;
    etag = fresh.etag;
  }
  return undefined;
}
