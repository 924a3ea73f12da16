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
 * @property {(ring: Ring) => Change} change
 */

const TYPING_PAUSE_MS = 200;
const PLAN_ATTEMPTS = 3;

/**
 * Builds the change from a fresh copy of the ring, so that it cannot undo someone else's edit.
 * @param {RingApi} api @param {Proposal} proposal
 * @returns {Promise<Plan>}
 */
async function makePlan(api, proposal) {
  for (let attempt = 1; ; attempt++) {
    const { ring, etag } = await api.read();
    const change = proposal.change(ring);
    try {
      return { change, ...(await api.preview(change, etag)) };
    } catch (error) {
      if (!isProblem(error, "precondition_failed") || attempt === PLAN_ATTEMPTS) throw error;
    }
  }
}

/** @param {RingApi} api @param {HueOf} hueOf @param {Proposal} proposal */
export function openChangeDialog(api, hueOf, proposal) {
  const outcome = html("div", { class: "outcome", "aria-live": "polite" });
  const content = [proposal.fields, outcome];
  const { form, confirm, alert } = openDialog({ title: proposal.title, action: "Apply", content, submit });
  const ifLatest = latestOnly();
  /** @type {Plan | undefined} */
  let plan;
  let edits = 0;

  /** @param {Plan} [next] */
  function setPlan(next) {
    plan = next;
    confirm.disabled = !plan?.diff.changed;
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
        fill(outcome, ...describeDiff(made.diff, hueOf));
      },
      (error) => {
        if (edits !== editsBefore) return;
        say("This change cannot be previewed.");
        alert.textContent = explain(error);
      },
    );
  }

  async function submit() {
    if (!plan) throw new Error("Wait for the preview.");
    try {
      const { version } = await api.apply(plan.change, plan.etag);
      toast(`Version ${version}: ${plan.diff.summary}`);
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
