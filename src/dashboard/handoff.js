// A handoff under way: its phase, what it waits for, and the operator's next step.

import { mayWrite } from "./access.js";
import { openDialog } from "./dialog.js";
import { drawerOf, html } from "./dom.js";
import { listed } from "./format.js";
import { placedNodesOf } from "./members.js";
import { poll } from "./poll.js";
import { explain, whileRacing } from "./request.js";
import { latestOnly } from "./timing.js";
import { alertBox, button, card } from "./widgets.js";

/** @import { RingApi } from "./api.js" */
/** @import { Handoff, Phase, Ring, Snapshot } from "./types.js" */
/** @typedef {{direction: "advance" | "back", label: string, effect: string, to?: Phase, reading?: string}} Step */

const PAUSE_MS = 1000;
const OVERTAKEN =
  "Someone else has moved the handoff on, or its phase has begun again, so nothing was done. Look at it again.";

/** @type {Record<Phase, {now: (side: string) => string, work: string, steps: Step[]}>} */
const PHASES = {
  copying: {
    now: () => "Reads go to the old holders, and writes to both sides.",
    work: "copy the keys that move to their new holders, then switch reads.",
    steps: [
      {
        direction: "back",
        label: "Abort",
        effect: "The old side is kept, and the new side gets no more writes. There is no way back.",
        to: "cleaning",
        reading: "old",
      },
      {
        direction: "advance",
        label: "Switch reads",
        effect: "Reads will go to the new holders. Any key that has not been copied will be missing.",
        to: "switched",
        reading: "new",
      },
    ],
  },
  switched: {
    now: () => "Reads go to the new holders, and writes to both sides.",
    work: "check the result, or let a cache warm, then keep the new side.",
    steps: [
      {
        direction: "back",
        label: "Back to copying",
        effect: "Reads will go to the old holders again.",
        to: "copying",
        reading: "old",
      },
      {
        direction: "advance",
        label: "Keep the new side",
        effect: "The old side gets no more writes. There is no way back.",
        to: "cleaning",
        reading: "new",
      },
    ],
  },
  cleaning: {
    now: (side) => `The ${side} side is kept, and gets all reads and writes.`,
    work: "delete the other side's copies, then end the handoff.",
    steps: [{ direction: "advance", label: "End the handoff", effect: "The list of copies to delete will be gone." }],
  },
};

/** @param {RingApi} api @param {Handoff} seen @param {Step} step */
function openStep(api, seen, { direction, label, effect, to, reading }) {
  /** @param {import("./dialog.js").Attempt} attempt */
  async function submit({ force, wasUnanswered }) {
    // The name of the phase would also fit a later handoff, whose keys may not have been copied.
    await whileRacing(async () => {
      const { handoff, etag } = await api.handoff();
      if (handoff?.since === seen.since) return api.step(direction, seen.phase, etag, force);
      const isDone = wasUnanswered && handoff?.phase === to && handoff?.reading === reading;
      if (!isDone) throw new Error(OVERTAKEN);
    });
    return to ? `The handoff is in ${to}` : "The handoff has ended";
  }

  openDialog({ title: label, action: () => "Confirm", content: [html("p", { class: "notice" }, effect)], submit });
}

/** @param {Handoff} handoff */
function nextStep({ phase, settled, waiting_for, settle_seconds }) {
  if (settled) return PHASES[phase].work;
  if (waiting_for.length > 0) return `wait for ${listed(waiting_for)} to report this phase.`;
  return `wait up to ${settle_seconds} s for operations under way to finish.`;
}

/** The other side may have the last copy of an expired node's keys. @param {Handoff} handoff @param {Ring} [ring] */
function cautionAbout({ phase }, ring) {
  if (phase !== "cleaning" || ring?.mode !== "data") return undefined;
  const expired = placedNodesOf(ring).filter(({ state }) => state === "expired");
  if (expired.length === 0) return undefined;
  return (
    `The side that is kept has an expired node (${listed(expired.map(({ id }) => id))}). If it holds keys that move, ` +
    "delete nothing until it is back. If it is gone for good, end the handoff without deleting."
  );
}

/** @param {RingApi} api @param {Handoff} handoff @param {string} [caution] */
function describe(api, handoff, caution) {
  const { phase, reading, settled, change } = handoff;
  const phases = Object.keys(PHASES).map((name) => html("li", { "aria-current": name === phase && "step" }, name));
  const steps = PHASES[phase].steps.map((step) =>
    button(step.label, () => openStep(api, handoff, step), {
      class: step.direction === "advance" && "primary",
      disabled: !settled,
      "data-focus": `handoff ${step.direction}`,
    }),
  );
  return [
    html("ol", { class: "phases", "aria-label": "Phases" }, ...phases),
    html("p", {}, html("b", {}, "The change:"), " ", html("bdi", {}, change)),
    html(
      "p",
      {},
      PHASES[phase].now(reading),
      " ",
      html("span", { class: "muted" }, `This page shows the ${reading} side.`),
    ),
    html("p", { class: "next" }, html("b", {}, "Next:"), ` ${nextStep(handoff)}`),
    caution && html("p", { class: "notice" }, caution),
    mayWrite() && html("div", { class: "choices" }, ...steps),
  ];
}

/** @param {RingApi} api @param {AbortSignal} stop */
export function createHandoff(api, stop) {
  const body = html("div", { class: "handoff", "aria-live": "polite" });
  const alert = alertBox();
  const element = card("Handoff", [], body, alert);
  const ifLatest = latestOnly();
  const drawBody = drawerOf(body);
  /** @type {Ring | undefined} */
  let ring;

  /** @param {{handoff?: Handoff}} answer */
  function draw({ handoff }) {
    const caution = handoff && cautionAbout(handoff, ring);
    const facts = handoff && [handoff.since, handoff.change, nextStep(handoff), caution];
    drawBody(facts, () => (handoff ? describe(api, handoff, caution) : []));
    alert.textContent = "";
  }

  // A phase settles without a new version.
  const load = async () =>
    element.hidden || ifLatest(api.handoff(), draw, (error) => (alert.textContent = explain(error)));
  element.hidden = true;
  poll(PAUSE_MS, stop, load);
  return {
    element,

    /** @param {Snapshot} [snapshot] */
    show(snapshot) {
      ring = snapshot?.ring;
      element.hidden = !ring?.handoff;
      if (element.hidden) draw({});
      else load();
    },
  };
}
