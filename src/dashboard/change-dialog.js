// Shows what a change would move, then applies exactly that or nothing.

import { explain, isProblem } from "./api.js";
import { openDialog } from "./dialog.js";
import { describeDiff } from "./diff.js";
import { fill, html } from "./dom.js";
import { latestOnly } from "./timing.js";
import { toast } from "./widgets.js";

/** @import { RingApi } from "./api.js" */
/** @import { Change, Diff, HueOf, Ring } from "./types.js" */
/** @typedef {{change: Change, diff: Diff, etag: string}} Plan */

/**
 * @typedef {object} Proposal
 * @property {string} title
 * @property {HTMLElement} [fields]
 * @property {() => Change} change
 * @property {(ring?: Ring) => void} [check] Throws if the ring, or the lack of one, rules the change out.
 */

const TYPING_PAUSE_MS = 200;
const PLAN_ATTEMPTS = 3;

/** @param {RingApi} api */
const readIfPresent = (api) =>
  api.read().catch((error) => {
    if (!isProblem(error, "ring_not_found")) throw error;
    return undefined;
  });

/**
 * The preview is tied to the version that was checked, and the write to the version that was previewed.
 * @param {RingApi} api @param {Proposal} proposal
 * @returns {Promise<Plan>}
 */
async function makePlan(api, proposal) {
  const change = proposal.change();
  for (let attempt = 1; ; attempt++) {
    const checked = proposal.check && (await readIfPresent(api));
    proposal.check?.(checked?.ring);
    try {
      return { change, ...(await api.preview(change, checked?.etag)) };
    } catch (error) {
      if (!isProblem(error, "precondition_failed") || attempt === PLAN_ATTEMPTS) throw error;
    }
  }
}

/** @param {RingApi} api @param {HueOf} hueOf @param {Proposal} proposal */
export function openChangeDialog(api, hueOf, proposal) {
  const outcome = html("div", { class: "outcome", "aria-live": "polite" });
  const { title, fields } = proposal;
  const { form, confirm, alert, setReady } = openDialog({ title, action: "Apply", content: [fields], outcome, submit });
  const ifLatest = latestOnly();
  /** @type {Plan | undefined} */
  let plan;
  let edits = 0;

  /** @param {Plan} [next] */
  function setPlan(next) {
    plan = next;
    setReady(plan?.diff.changed ?? false, plan?.diff.doubts);
    outcome.classList.toggle("stale", !plan);
  }

  /** @param {string} message */
  const say = (message) => fill(outcome, html("p", { class: "empty" }, message));

  async function preview() {
    setPlan();
    if (!form.checkValidity()) return say("Fill in the form to see what would move.");
    if (!outcome.querySelector(".moved")) say("Working out what would move…");
    const editsBefore = edits;
    await ifLatest(
      makePlan(api, proposal),
      (made) => {
        if (edits !== editsBefore) return;
        setPlan(made);
        fill(outcome, ...describeDiff(made.diff, hueOf, "planned"));
      },
      (error) => {
        if (edits !== editsBefore) return;
        say("This change cannot be previewed.");
        alert.textContent = explain(error);
      },
    );
  }

  /** @param {boolean} force */
  async function submit(force) {
    if (!plan) throw new Error("Wait for the preview.");
    // An edit while the write is under way drops the plan.
    const { change, etag, diff } = plan;
    try {
      const { version } = await api.apply(change, etag, force);
      toast(`Version ${version}: ${diff.summary}`);
    } catch (error) {
      if (!isProblem(error, "precondition_failed")) throw error;
      await preview();
      confirm.focus();
      const next = alert.textContent || "Check the new preview, then apply again.";
      throw new Error(`The ring changed since the preview, so nothing was applied. ${next}`, { cause: error });
    }
  }

  form.addEventListener("input", () => {
    const edit = ++edits;
    alert.textContent = "";
    setPlan();
    setTimeout(() => edit === edits && preview(), TYPING_PAUSE_MS);
  });
  preview();
}
