// The top of a ring's page: its name and figures, and how far what is shown can be trusted.

import { fill, html, setMessage } from "./dom.js";
import { deviation, number } from "./format.js";
import { placedNodesOf } from "./members.js";
import { settingsOf } from "./ring-fields.js";

/** @import { Child } from "./dom.js" */
/** @import { Snapshot } from "./types.js" */

/** @param {Record<string, string>} facts */
const drawFacts = (facts) =>
  Object.entries(facts).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));

/** @param {Snapshot} snapshot */
function figuresOf({ ring, loads, points }) {
  const busiest = [...loads.values()].reduce((most, { load }) => Math.max(most, load), 0);
  const placed = placedNodesOf(ring);
  const up = placed.filter((node) => node.state === "up").length;
  const pending = ring.nodes.length - placed.length;
  return {
    "Nodes up": `${number(up)} of ${number(placed.length)}`,
    ...(pending > 0 && { Pending: number(pending) }),
    "Busiest node": busiest ? `${deviation(busiest)} vs ideal` : "–",
    ...(points && { "Total points": number(points.count) }),
    Copies: number(ring.copies),
    Version: String(ring.version),
  };
}

/** @param {string} name @param {Child[]} actions */
export function createRingHead(name, actions) {
  const status = html("span", { class: "tag", role: "status" }, "Connecting");
  const warning = html("p", { class: "notice outdated", role: "alert", hidden: true });
  const figures = html("dl", { class: "facts" });
  const settings = html("dl", { "aria-label": "Settings" });
  const setup = html("div", { class: "setup", hidden: true }, settings, html("div", {}, ...actions));
  const heading = html("div", { class: "ring-name" }, html("h1", {}, name), status);

  return {
    elements: [warning, html("header", { class: "ring-head" }, heading, figures, setup)],

    /** @param {string} text @param {string} tone @param {string} caution Why the page may be out of date. */
    setStatus(text, tone, caution = "") {
      setMessage(status, text);
      status.className = `tag ${tone}`;
      setMessage(warning, caution);
    },

    /** @param {Snapshot} [snapshot] */
    show(snapshot) {
      figures.hidden = setup.hidden = !snapshot;
      if (!snapshot) return;
      fill(figures, ...drawFacts(figuresOf(snapshot)));
      const { ring, algorithm } = snapshot;
      const mode = ring.mode ?? "not chosen";
      fill(settings, ...drawFacts({ Mode: mode, Algorithm: ring.algorithm, ...settingsOf(ring, algorithm) }));
    },
  };
}
