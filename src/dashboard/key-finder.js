// Looks a key up as it is typed, and spells out the walk to its nodes.

import { fill, html } from "./dom.js";
import { counted, number, percent } from "./format.js";
import { placedNodesOf } from "./members.js";
import { explain, isProblem } from "./request.js";
import { ifSlow } from "./timing.js";
import { failure, field, input, nodeName } from "./widgets.js";

/** @import { RingApi } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { HueOf, LookupDetails, Ring, RingNode, Snapshot, Walk } from "./types.js" */

const MOST_NODES = 100;
/** A quicker answer replaces the last one without a flicker in between. */
const SLOW_MS = 300;

/** Such a node keeps its points, and its place among a key's holders. @param {Ring} ring */
const isDataNodeOut = (ring) => ring.mode === "data" && placedNodesOf(ring).some(({ state }) => state !== "up");

/** @param {number} rank @param {number} holders How many of the listed nodes hold the key. @param {Ring} ring */
function roleOf(rank, holders, ring) {
  if (rank === 1) return "owner";
  if (rank <= holders) return "copy";
  return ring.mode === "data" ? "no copy" : "fallback";
}

/** @param {RingNode} node @param {number} rank @param {string} role @param {HueOf} hueOf */
function drawStop({ id, address, zone }, rank, role, hueOf) {
  return html(
    "li",
    { class: `stop ${hueOf(id)}` },
    html("span", { class: "rank" }, String(rank)),
    nodeName(id, hueOf),
    html("span", { class: "tag" }, role),
    html("span", { class: "muted" }, [address !== id && address, zone].filter(Boolean).join(" · ")),
  );
}

/** @param {LookupDetails} details @param {Walk} walk @param {Ring} ring @param {(rank: number) => Child} drawRank */
function describeWalk({ position, nodes }, { turn, stops }, ring, drawRank) {
  const start = html(
    "li",
    { class: "start" },
    html("span", {}, "Hashes to ", html("b", {}, number(position)), `, ${percent(turn)} round the circle`),
  );
  const steps = stops.flatMap(({ rank, passed }) => {
    const chosen = `${nodes[rank - 1].zone ? "node or zone" : "node"} already chosen`;
    const reason = isDataNodeOut(ring) ? `${chosen}, or node out` : chosen;
    return [
      passed > 0 && html("li", { class: "passed" }, `skips ${counted(passed, "point")}: ${reason}`),
      drawRank(rank),
    ];
  });
  return [start, ...steps];
}

/** @param {RingApi} api @param {HueOf} hueOf @param {(walk?: Walk) => void} onWalk */
export function createKeyFinder(api, hueOf, onWalk) {
  const key = input({ value: "user:42", placeholder: "Type any key", oninput: lookUp });
  const count = input({ type: "number", min: 1, max: MOST_NODES, required: true, oninput: lookUp });
  const result = html("div", { "aria-live": "polite" });
  const how = html("p", { class: "muted" });
  /** @type {Snapshot} */
  let snapshot;
  let isCountChosen = false;
  let asking = new AbortController();
  count.addEventListener("input", () => (isCountChosen = true));

  /** @param {Child} content @param {Walk} [walk] */
  function draw(content, walk) {
    fill(result, content);
    onWalk(walk);
  }

  /** @param {string} message */
  const say = (message) => draw(html("p", { class: "empty" }, message));

  /** A list leaves out the holders that are out. @param {Ring} ring @param {AbortSignal} signal */
  async function countHolders(ring, signal) {
    if (!isDataNodeOut(ring) || count.valueAsNumber <= ring.copies) return ring.copies;
    return (await api.lookUp(key.value, ring.copies, ring.version, signal)).nodes.length;
  }

  /** @param {LookupDetails} details @param {number} holders @param {Snapshot["points"]} points */
  function drawAnswer(details, holders, points) {
    const { position, nodes } = details;
    const ids = nodes.map((node) => node.id);
    const walk = points && { key: details.key, turn: position / points.space, stops: points.walk(position, ids) };
    const drawRank = (/** @type {number} */ rank) =>
      drawStop(nodes[rank - 1], rank, roleOf(rank, holders, snapshot.ring), hueOf);
    const steps = walk ? describeWalk(details, walk, snapshot.ring, drawRank) : nodes.map((_, i) => drawRank(i + 1));
    draw(html("ol", { class: "steps", "aria-label": "The key's nodes", tabindex: 0 }, ...steps), walk);
  }

  async function lookUp() {
    asking.abort();
    asking = new AbortController();
    const [{ signal }, { ring, points, balance }] = [asking, snapshot];
    if (!count.validity.valid) return say(`Ask for 1 to ${MOST_NODES} nodes.`);
    if (balance.max_load === 0) return say("No node can answer. Add one, or mark one up.");
    try {
      const list = api.lookUp(key.value, count.valueAsNumber, ring.version, signal);
      const answers = Promise.all([list, countHolders(ring, signal)]);
      const [details, holders] = await ifSlow(answers, SLOW_MS, () => say("Waiting for the server…"));
      drawAnswer(details, holders, points);
    } catch (error) {
      if (!signal.aborted && !isProblem(error, "ring_not_found")) draw(failure(explain(error), lookUp));
    }
  }

  return {
    element: html(
      "section",
      { class: "finder", "aria-label": "Find a key" },
      html("h2", {}, "Where does a key go?"),
      how,
      html("div", { class: "fields" }, field("Key", key), field("Nodes", count)),
      result,
    ),

    /** @param {Snapshot} next */
    show(next) {
      snapshot = next;
      how.textContent = snapshot.points
        ? "It hashes to a spot on the circle, then walks clockwise."
        : `Under ${snapshot.ring.algorithm}, it goes to these nodes, in this order.`;
      if (!isCountChosen) count.valueAsNumber = Math.min(snapshot.ring.copies, MOST_NODES);
      lookUp();
    },
  };
}
