// Shows what a change would move, then applies that or nothing.

import { carryOut, makePlan } from "./change-plan.js";
import { openDialog } from "./dialog.js";
import { describeDiff, describeOthersChanges } from "./diff.js";
import { fill, html } from "./dom.js";
import { createHandoffChoice } from "./handoff-choice.js";
import { explain, NoAnswer } from "./request.js";
import { latestOnly } from "./timing.js";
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
  let edits = 0;
  let wasUnanswered = false;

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
    const editsBefore = edits;
    await ifLatest(
      Promise.resolve().then(() => makePlan(api, proposal.change(), proposal)),
      (made) => {
        if (edits !== editsBefore) return;
        setPlan(made);
        handoff.offer(made.mayHandOff && made.diff.holders_moved > 0);
        const byOthers = describeOthersChanges(made.byOthers);
        fill(outcome, byOthers, ...describeDiff(made.diff, hueOf, "planned"));
        byOthers?.scrollIntoView({ block: "nearest" });
      },
      (error) => {
        if (edits !== editsBefore) return;
        say("This change cannot be previewed. ", button("Try again", preview));
        alert.textContent = explain(error);
      },
    );
  }

  /** @param {boolean} force */
  async function submit(force) {
    if (!plan) throw new Error("Wait for the preview.");
    const done = await carryOut(api, plan, proposal, { force, settleSeconds: handoff.settleSeconds() }).catch(
      (error) => {
        wasUnanswered ||= error instanceof NoAnswer;
        throw error;
      },
    );
    if (done) return done;
    await preview();
    const result = wasUnanswered
      ? "perhaps by your earlier attempt too; history has the answer"
      : "so nothing was applied";
    const next = alert.textContent || (form.isConnected ? "Check the new preview, then apply again." : "");
    throw new Error(`The ring changed since the preview, ${result}. ${next}`);
  }

  form.addEventListener("input", () => {
    const edit = ++edits;
    alert.textContent = "";
    setPlan();
    setTimeout(() => edit === edits && preview(), TYPING_PAUSE_MS);
  });
  preview();
}
