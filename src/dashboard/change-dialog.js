// Shows what a change would move, then applies that or nothing.

import { carryOut, makePlan } from "./change-plan.js";
import { openDialog } from "./dialog.js";
import { describeDiff, describeOthersChanges } from "./diff.js";
import { fill, html } from "./dom.js";
import { createHandoffChoice } from "./handoff-choice.js";
import { explain } from "./request.js";
import { latestOnly, sleep } from "./timing.js";
import { button } from "./widgets.js";

/** @import { RingApi } from "./api.js" */
/** @import { Plan, Rules } from "./change-plan.js" */
/** @import { Child } from "./dom.js" */
/** @import { Change, HueOf } from "./types.js" */
/** @typedef {Rules & {title: string, fields?: Child[], change: () => Change, onDone?: () => void}} Proposal */

const TYPING_PAUSE_MS = 200;

/** @param {RingApi} api @param {HueOf} hueOf @param {Proposal} proposal */
export function openChangeDialog(api, hueOf, proposal) {
  const outcome = html("div", { class: "outcome", "aria-live": "polite" });
  const handoff = createHandoffChoice();
  const { title, fields = [], onDone } = proposal;
  const action = () => (handoff.settleSeconds() === undefined ? "Apply" : "Begin handoff");
  const content = [...fields, handoff.element];
  const { form, alert, setReady } = openDialog({ title, action, content, outcome, submit, onDone });
  const ifLatest = latestOnly();
  /** @type {Plan | undefined} */
  let plan;

  /** @param {Plan} [next] */
  function setPlan(next) {
    plan = next;
    setReady(plan?.diff.changed ?? false, plan?.diff.doubts);
    outcome.classList.toggle("stale", !plan);
  }

  /** @param {Child[]} message */
  const say = (...message) => fill(outcome, html("p", { class: "empty" }, ...message));

  async function preview() {
    setPlan();
    alert.textContent = "";
    if (!form.checkValidity()) return say("Fill in the form to see what would move.");
    if (!outcome.querySelector(".moved")) say("Working out what would move…");
    await ifLatest(
      Promise.resolve().then(() => makePlan(api, proposal.change(), proposal)),
      (made) => {
        // First, since it decides what the button says.
        handoff.offer(made);
        setPlan(made);
        const byOthers = describeOthersChanges(made.byOthers);
        fill(outcome, byOthers, ...describeDiff(made.diff, hueOf, "planned"));
        byOthers?.scrollIntoView({ block: "nearest" });
      },
      (error) => {
        say("This change cannot be previewed. ", button("Try again", preview));
        alert.textContent = explain(error);
      },
    );
  }

  /** @param {import("./dialog.js").Attempt} attempt */
  async function submit({ force, wasUnanswered }) {
    if (!plan) throw new Error("Wait for the preview.");
    const done = await carryOut(api, plan, proposal, { force, settleSeconds: handoff.settleSeconds() });
    if (done) return done;
    await preview();
    const result = wasUnanswered
      ? "perhaps by your earlier attempt too; history has the answer"
      : "so nothing was applied";
    const next = alert.textContent || (form.isConnected ? "Check the new preview, then apply again." : "");
    throw new Error(`The ring changed since the preview, ${result}. ${next}`);
  }

  form.addEventListener("input", () => {
    alert.textContent = "";
    setPlan();
    // This also discards a preview that is on its way.
    ifLatest(sleep(TYPING_PAUSE_MS), preview, () => {});
  });
  preview();
}
