// The page of one ring: puts its parts together and feeds them each version.

import { explain, ringApi } from "./api.js";
import { createCircle } from "./circle.js";
import { fill, html } from "./dom.js";
import { deviation, number } from "./format.js";
import { createHistory } from "./history.js";
import { createKeyFinder } from "./key-finder.js";
import { followRing } from "./live-ring.js";
import { nodeActions } from "./node-actions.js";
import { createNodeTable } from "./node-table.js";
import { createPalette } from "./palette.js";
import { createRevival } from "./revival.js";

/** @param {import("./types.js").Snapshot} snapshot */
function factsOf({ ring, loads, points }) {
  const busiest = [...loads.values()].reduce((most, { load }) => Math.max(most, load), 0);
  const up = ring.nodes.filter((node) => node.state === "up").length;
  return Object.entries({
    "Nodes up": `${number(up)} of ${number(ring.nodes.length)}`,
    "Busiest node": busiest ? `${deviation(busiest)} vs ideal` : "–",
    Points: number(points.count),
    Copies: number(ring.copies),
    Algorithm: ring.algorithm,
    Version: String(ring.version),
  }).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
}

/** @param {string} name @param {() => void} onChange @param {AbortSignal} stop */
export function ringView(name, onChange, stop) {
  const api = ringApi(name);
  const { assign, hueOf } = createPalette();
  const circle = createCircle(hueOf);
  const finder = createKeyFinder(api, hueOf, circle.showWalk);
  const table = createNodeTable(nodeActions(api, hueOf), hueOf, circle.pick);
  const history = createHistory(api, hueOf);
  const revival = createRevival(api, hueOf);

  const status = html("span", { class: "tag", role: "status" }, "Connecting");
  const facts = html("dl", { class: "facts" });
  const notice = html("p", { class: "card empty", role: "status" }, "Loading…");
  const overview = html("div", { class: "card overview" }, circle.element, finder.element);
  const content = html("div", { class: "stack", hidden: true }, overview, table.element, history.element);

  /** @param {string} text @param {string} tone */
  function setStatus(text, tone) {
    if (status.textContent !== text) status.textContent = text;
    status.className = `tag ${tone}`;
  }

  /** @param {string} message Takes the place of the ring, unless it is empty. */
  function setNotice(message) {
    notice.textContent = message;
    notice.hidden = !message;
    content.hidden = facts.hidden = Boolean(message);
  }

  /** @type {import("./live-ring.js").Listener} */
  const listener = {
    connected: () => setStatus("Live", "up"),
    snapshot(snapshot) {
      assign(snapshot.ring.nodes.map((node) => node.id));
      fill(facts, ...factsOf(snapshot));
      for (const part of [circle, finder, table, history]) part.show(snapshot);
      setNotice("");
      revival.withdraw();
      onChange();
    },
    missing() {
      setStatus("Waiting", "");
      setNotice("This ring was deleted, or never existed. It will appear here if it is created.");
      revival.offer();
      onChange();
    },
    failed(error) {
      setStatus("Reconnecting", "expired");
      if (content.hidden) setNotice(explain(error));
    },
  };
  followRing(api, listener, stop);

  const heading = html("div", { class: "ring-name" }, html("h1", {}, name), status);
  const head = html("header", { class: "ring-head" }, heading, facts);
  return html("div", { class: "stack" }, head, notice, revival.element, content);
}
