// The nodes with their shares. One page is drawn at a time, so a large ring costs no more than a small one.

import { html, redraw } from "./dom.js";
import { deviation, number, percent } from "./format.js";
import { bar, button, card, input, nodeName } from "./widgets.js";

/** @import { NodeActions } from "./node-actions.js" */
/** @import { HueOf, RingNode, Share, Snapshot } from "./types.js" */
/** @typedef {RingNode & Share & {load: number, labels: string[]}} Row */

const PAGE_SIZE = 20;
const FEWEST_TO_FILTER = 8;
const COLUMNS = ["Node", "State", "Zone", "Weight", "Share against ideal", "Actions"];

/** @type {Record<string, (a: Row, b: Row) => number>} */
const ORDERS = {
  "Ring order": () => 0,
  "Busiest first": (a, b) => b.load - a.load,
  "Idlest first": (a, b) => a.load - b.load,
};

/** @param {Snapshot} snapshot @returns {Row[]} */
function rowsOf({ ring, balance }) {
  const shares = new Map(balance.nodes.map((share) => [share.id, share]));
  return ring.nodes.map((node) => {
    const { share = 0, ideal = 0 } = shares.get(node.id) ?? {};
    const labels = Object.entries(node.meta).map(([key, value]) => `${key}=${value}`);
    return { ...node, share, ideal, labels, load: ideal ? share / ideal : 0 };
  });
}

/** @param {Row} row @param {string} wanted In lower case. */
const matches = ({ id, address, zone, state, labels }, wanted) =>
  [id, address, zone, state, ...labels].some((text) => text?.toLowerCase().includes(wanted));

/** @param {Row} row @param {number} scale The share that fills the bar. */
function shareCell({ share, ideal, load }, scale) {
  const against = ideal ? `ideal ${percent(ideal)} (${deviation(load)})` : "takes no keys";
  const figures = [html("b", {}, percent(share)), " ", html("span", { class: "muted" }, against)];
  return html("td", { class: "share" }, html("div", {}, ...figures), bar(share / scale, ideal / scale));
}

/** @param {NodeActions} actions @param {HueOf} hueOf @param {(id?: string) => void} onPick */
export function createNodeTable(actions, hueOf, onPick) {
  const filter = input({
    type: "search",
    placeholder: "Filter nodes",
    "aria-label": "Filter nodes",
    oninput: () => turnTo(0),
  });
  const choices = Object.keys(ORDERS).map((name) => html("option", {}, name));
  const order = html("select", { "aria-label": "Order of nodes", onchange: () => turnTo(0) }, ...choices);
  const body = html("tbody", { onpointerleave: () => onPick(), onfocusout: () => onPick() });
  const head = html("thead", {}, html("tr", {}, ...COLUMNS.map((name) => html("th", { scope: "col" }, name))));
  const range = html("span", { class: "muted", role: "status" });
  const previous = button("Previous", () => turnTo(page - 1));
  const next = button("Next", () => turnTo(page + 1));
  const footer = html("footer", {}, range, previous, next);
  /** @type {Row[]} */
  let rows = [];
  let page = 0;

  /** @param {Row} row @param {number} scale */
  function drawRow(row, scale) {
    const { id, address, state, zone, weight, labels } = row;
    /** @param {string} label @param {string} role Outlasts a change of label. @param {() => void} act */
    const action = (label, role, act) =>
      button(label, act, { class: "quiet", "aria-label": `${label} ${id}`, "data-focus": `${role} ${id}` });
    // A dialog hands the focus back after a click too, which should not fade the circle.
    const onfocusin = (/** @type {{target: Element}} */ { target }) => target.matches(":focus-visible") && onPick(id);
    const opposite = state === "down" ? "up" : "down";
    const details = [...(address === id ? [] : [address]), ...labels].map((text) => html("bdi", {}, text));
    return html(
      "tr",
      { class: hueOf(id), onpointerenter: () => onPick(id), onfocusin },
      html("th", { scope: "row" }, nodeName(id, hueOf), html("div", { class: "details" }, ...details)),
      html("td", { class: "state" }, html("span", { class: `tag ${state}` }, state)),
      html("td", { class: "zone" }, zone ?? "–"),
      html("td", { class: "weight" }, String(weight)),
      shareCell(row, scale),
      html(
        "td",
        { class: "actions" },
        action("Reweight", "weight", () => actions.reweight(id, weight)),
        action(`Mark ${opposite}`, "state", () => actions.mark(id, opposite)),
        action("Remove", "remove", () => actions.remove(id)),
      ),
    );
  }

  /** @param {number} wantedPage */
  function turnTo(wantedPage) {
    const wanted = filter.value.toLowerCase();
    const found = rows.filter((row) => matches(row, wanted)).sort(ORDERS[order.value]);
    const lastPage = Math.max(0, Math.ceil(found.length / PAGE_SIZE) - 1);
    page = Math.max(0, Math.min(wantedPage, lastPage));
    const first = page * PAGE_SIZE;
    const shown = found.slice(first, first + PAGE_SIZE);
    const scale = 1.05 * rows.reduce((most, row) => Math.max(most, row.share, row.ideal), Number.EPSILON);
    redraw(body, ...shown.map((row) => drawRow(row, scale)));

    if (found.length > 0)
      range.textContent = `${number(first + 1)}–${number(first + shown.length)} of ${number(found.length)}`;
    else range.textContent = rows.length > 0 ? "No node matches." : "This ring has no nodes yet.";
    // Unlike `disabled`, this does not drop the keyboard's focus on the last page.
    previous.setAttribute("aria-disabled", String(page === 0));
    next.setAttribute("aria-disabled", String(page === lastPage));
    previous.hidden = next.hidden = lastPage === 0;
    footer.hidden = lastPage === 0 && found.length > 0;
    filter.hidden = order.hidden = rows.length < FEWEST_TO_FILTER && !wanted;
  }

  const add = button("Add node", actions.add, { class: "primary" });
  return {
    element: card("Nodes", [filter, order, add], html("table", { class: "nodes" }, head, body), footer),

    /** @param {Snapshot} snapshot */
    show(snapshot) {
      rows = rowsOf(snapshot);
      turnTo(page);
    },
  };
}
