// Looks a key up as it is typed, and spells out the walk to its nodes.

import { explain, isProblem } from "./api.js";
import { fill, html } from "./dom.js";
import { counted, number, percent } from "./format.js";
import { latestOnly } from "./timing.js";
import { field, input, nodeName } from "./widgets.js";

/** @import { RingApi } from "./api.js" */
/** @import { HueOf, LookupDetails, Snapshot, Walk } from "./types.js" */

const MOST_NODES = 100;

/** @param {LookupDetails} details @param {Walk} walk @param {HueOf} hueOf */
function describeWalk({ position, nodes }, { turn, stops }, hueOf) {
  const start = html(
    "li",
    { class: "start" },
    html("span", {}, "Hashes to ", html("b", {}, number(position)), `, ${percent(turn)} round the circle`),
  );
  const steps = stops.flatMap(({ id, rank, passed }) => {
    const { address, zone } = nodes[rank - 1];
    const whereabouts = [address !== id && address, zone].filter(Boolean).join(" · ");
    const reason = zone ? "node or zone" : "node";
    return [
      passed > 0 && html("li", { class: "passed" }, `skips ${counted(passed, "point")}: ${reason} already chosen`),
      html(
        "li",
        { class: `stop ${hueOf(id)}` },
        html("span", { class: "rank" }, String(rank)),
        nodeName(id, hueOf),
        html("span", { class: "tag" }, rank === 1 ? "owner" : "copy"),
        html("span", { class: "muted" }, whereabouts),
      ),
    ];
  });
  return html("ol", { class: "steps", "aria-label": "The walk", tabindex: 0 }, start, ...steps);
}

/** @param {RingApi} api @param {HueOf} hueOf @param {(walk?: Walk) => void} onWalk */
export function createKeyFinder(api, hueOf, onWalk) {
  const key = input({ value: "user:42", placeholder: "Type any key", oninput: lookUp });
  const count = input({ type: "number", min: 1, max: MOST_NODES, required: true, oninput: lookUp });
  const result = html("div", { "aria-live": "polite" });
  const ifLatest = latestOnly();
  /** @type {Snapshot} */
  let snapshot;
  let isCountChosen = false;
  count.addEventListener("input", () => (isCountChosen = true));

  async function findWalk() {
    const { ring, points } = snapshot;
    if (!count.validity.valid) throw new Error(`Ask for 1 to ${MOST_NODES} nodes.`);
    if (points.count === 0) throw new Error("No node can answer. Add one, or mark one up.");
    const details = await api.lookUp(key.value, count.valueAsNumber, ring.version);
    const stops = points.walk(
      details.position,
      details.nodes.map((node) => node.id),
    );
    return { details, walk: { key: details.key, turn: details.position / points.space, stops } };
  }

  function lookUp() {
    ifLatest(
      findWalk(),
      ({ details, walk }) => {
        fill(result, describeWalk(details, walk, hueOf));
        onWalk(walk);
      },
      (error) => {
        if (isProblem(error, "ring_not_found")) return;
        fill(result, html("p", { class: "empty" }, explain(error)));
        onWalk();
      },
    );
  }

  return {
    element: html(
      "section",
      { class: "finder", "aria-label": "Find a key" },
      html("h2", {}, "Where does a key go?"),
      html("p", { class: "muted" }, "It hashes to a spot on the circle, then walks clockwise."),
      html("div", { class: "fields" }, field("Key", key), field("Nodes", count)),
      result,
    ),

    /** @param {Snapshot} next */
    show(next) {
      snapshot = next;
      if (!isCountChosen) count.valueAsNumber = Math.min(snapshot.ring.copies, MOST_NODES);
      lookUp();
    },
  };
}
