// The nodes with their shares. One page is drawn at a time, so a large ring costs no more than a small one.

import { html, redraw, setMessage } from "./dom.js";
import { deviation, number, percent, sentence } from "./format.js";
import { membersOf } from "./members.js";
import { bar, button, card, input, nodeName } from "./widgets.js";

/** @import { Load } from "./loads.js" */
/** @import { NodeActions } from "./node-actions.js" */
/** @import { HueOf, RingNode, Snapshot } from "./types.js" */
/** @typedef {RingNode & Load & {labels: string[]}} Row */

const PAGE_SIZE = 20;
const FEWEST_TO_FILTER = 8;
const NO_LOAD = { owns: 0, holds: 0, ideal: 0, load: 0 };

/** @type {Record<string, (a: Row, b: Row) => number>} */
const ORDERS = {
  "Ring order": () => 0,
  "Busiest first": (a, b) => b.load - a.load,
  "Idlest first": (a, b) => a.load - b.load,
};

/** @param {Snapshot} snapshot @returns {Row[]} */
function rowsOf({ ring, loads }) {
  return membersOf(ring).map((node) => {
    const labels = Object.entries(node.meta).map(([key, value]) => `${key}=${value}`);
    return { ...node, ...(loads.get(node.id) ?? NO_LOAD), labels };
  });
}

/** @param {Row} row @param {string} wanted In lower case. */
const matches = ({ id, address, zone, state, pending, labels }, wanted) =>
  [id, address, zone, state, pending ? "pending" : "", ...labels].some((text) => text?.toLowerCase().includes(wanted));

/** @param {Row} row @param {number} scale The share that fills the bar. @param {boolean} hasCopies */
function shareCell({ owns, holds, ideal, load }, scale, hasCopies) {
  const against = ideal ? `ideal ${percent(ideal)} (${deviation(load)})` : "takes no keys";
  const figure = html("span", {}, hasCopies && "holds ", html("b", {}, percent(holds)));
  return html(
    "td",
    { class: "share" },
    html("div", {}, figure, " ", html("span", { class: "muted" }, against)),
    bar(holds / scale, ideal / scale),
    hasCopies && html("small", { class: "muted" }, ` owns ${percent(owns)}`),
  );
}

/** The shares are those of the side that is read. @param {RingNode} node @param {Snapshot} snapshot */
function noShareCell({ pending }, { ring }) {
  const otherSide = ring.handoff?.reading === "old" ? "new" : "old";
  const reason = pending ? "holds nothing until a handoff adds it" : `only on the ${otherSide} side`;
  return html("td", { class: "share muted" }, reason);
}

/** @param {RingNode} node @param {NodeActions} actions @param {Snapshot} snapshot */
function actionsCell(node, actions, { ring, algorithm: { weights } }) {
  /** @param {string} label @param {string} role Outlasts a change of label. @param {() => void} act */
  const action = (label, role, act) =>
    button(label, act, { class: "quiet", "aria-label": `${label} ${node.id}`, "data-focus": `${role} ${node.id}` });
  const remove = action("Remove", "remove", () => actions.remove(node));
  if (node.pending)
    return html("td", { class: "actions" }, !ring.handoff && action("Add", "add", () => actions.admit(node)), remove);
  const opposite = node.state === "down" ? "up" : "down";
  // On a data ring, that takes a handoff of its own.
  const mayMark = !ring.handoff || ring.mode !== "data";
  return html(
    "td",
    { class: "actions" },
    action("Edit", "edit", () => actions.edit(node)),
    !ring.handoff && weights !== "none" && action("Reweight", "weight", () => actions.reweight(node, weights)),
    mayMark && action(`Mark ${opposite}`, "state", () => actions.mark(node, opposite)),
    !ring.handoff && remove,
  );
}

/**
 * @param {NodeActions | undefined} actions None if the nodes can only be looked at.
 * @param {HueOf} hueOf @param {(id?: string) => void} onPick
 */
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
  const column = (/** @type {string} */ name) => html("th", { scope: "col" }, name);
  const shares = column("");
  const columns = [...["Node", "State", "Zone", "Weight"].map(column), shares, actions && column("Actions")];
  const table = html("table", { class: "nodes" }, html("thead", {}, html("tr", {}, ...columns)), body);
  const skew = html("p", { class: "notice", hidden: true });
  const range = html("span", { class: "muted", role: "status" });
  const previous = button("Previous", () => turnTo(page - 1));
  const next = button("Next", () => turnTo(page + 1));
  const footer = html("footer", {}, range, previous, next);
  /** @type {Row[]} */
  let rows = [];
  let page = 0;
  let hasCopies = false;
  /** @type {Snapshot} */
  let snapshot;
  /** A node to turn to as soon as the ring has it. @type {string | undefined} */
  let awaited;

  /** @param {Row} row @param {number} scale */
  function drawRow(row, scale) {
    const { id, address, state, zone, weight, labels } = row;
    // A dialog hands the focus back after a click too, which should not fade the circle.
    const onfocusin = (/** @type {{target: Element}} */ { target }) => target.matches(":focus-visible") && onPick(id);
    const details = [...(address === id ? [] : [address]), ...labels].map((text) => html("bdi", {}, text));
    return html(
      "tr",
      { class: hueOf(id), onpointerenter: () => onPick(id), onfocusin },
      html("th", { scope: "row" }, nodeName(id, hueOf), html("div", { class: "details" }, ...details)),
      html("td", { class: "state" }, html("span", { class: `tag ${state}` }, state)),
      html("td", { class: "zone" }, zone ?? "–"),
      html("td", { class: "weight" }, String(weight)),
      snapshot.loads.has(id) ? shareCell(row, scale, hasCopies) : noShareCell(row, snapshot),
      actions && actionsCell(row, actions, snapshot),
    );
  }

  /** @param {number} wantedPage */
  function turnTo(wantedPage) {
    const wanted = filter.value.trim().toLowerCase();
    const found = rows.filter((row) => matches(row, wanted)).sort(ORDERS[order.value]);
    const lastPage = Math.max(0, Math.ceil(found.length / PAGE_SIZE) - 1);
    page = Math.max(0, Math.min(wantedPage, lastPage));
    const first = page * PAGE_SIZE;
    const shown = found.slice(first, first + PAGE_SIZE);
    const scale = 1.05 * rows.reduce((most, row) => Math.max(most, row.holds, row.ideal), Number.EPSILON);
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

  /** @param {string} [id] */
  function reveal(id) {
    const index = rows.toSorted(ORDERS[order.value]).findIndex((row) => row.id === id);
    awaited = index < 0 ? id : undefined;
    if (index < 0) return;
    filter.value = "";
    turnTo(Math.floor(index / PAGE_SIZE));
    const row = body.rows[index % PAGE_SIZE];
    row.classList.add("new");
    row.scrollIntoView({ block: "nearest" });
  }

  const add =
    actions && button("Add node", () => actions.add(snapshot.algorithm.weights, reveal), { class: "primary" });
  return {
    element: card("Nodes", [filter, order, add], skew, table, footer),

    /** @param {Snapshot} latest */
    show(latest) {
      snapshot = latest;
      rows = rowsOf(snapshot);
      hasCopies = snapshot.ring.copies > 1;
      shares.textContent = hasCopies ? "Keys held against ideal" : "Share against ideal";
      if (add) add.hidden = snapshot.ring.handoff !== undefined;
      setMessage(skew, sentence(snapshot.balance.zone_skew ?? ""));
      turnTo(page);
      if (awaited !== undefined) reveal(awaited);
    },
  };
}
