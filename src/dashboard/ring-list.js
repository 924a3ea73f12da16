import { mayWrite } from "./access.js";
import { openCreateRing } from "./create-ring.js";
import { createDeletedList } from "./deleted-list.js";
import { drawerOf, fill, html } from "./dom.js";
import { counted, number } from "./format.js";
import { ringLink, routed } from "./route.js";
import { button, input } from "./widgets.js";

/** @import { RingSummary } from "./types.js" */

const MOST_SHOWN = 50;
const FEWEST_TO_FILTER = 10;

/** @param {RingSummary} ring */
function drawLink({ name, mode, algorithm, node_count }) {
  const link = { href: ringLink(name), "aria-current": name === routed().name && "page", "data-focus": `ring ${name}` };
  const facts = [counted(node_count, "node"), algorithm, mode].filter(Boolean);
  const about = html("span", { class: "muted" }, facts.join(" · "));
  return html("li", {}, html("a", link, html("b", {}, name), " ", about));
}

/**
 * An exact match comes first, or longer names could crowd it out.
 * @param {RingSummary[]} rings @param {string} wanted In lower case.
 */
function matching(rings, wanted) {
  const isExact = (/** @type {RingSummary} */ { name }) => Number(name.toLowerCase() === wanted);
  return rings.filter(({ name }) => name.toLowerCase().includes(wanted)).sort((a, b) => isExact(b) - isExact(a));
}

/** @param {HTMLElement} nav @returns {(rings: RingSummary[]) => void} Shows the rings. */
export function createRingList(nav) {
  const filter = input({ type: "search", placeholder: "Filter rings", "aria-label": "Filter rings", oninput: draw });
  const create = button("New ring", openCreateRing);
  const list = html("ul");
  const drawList = drawerOf(list);
  const note = html("p", { class: "muted" });
  const deleted = createDeletedList();
  /** @type {RingSummary[]} */
  let rings = [];

  function draw() {
    const found = matching(rings, filter.value.trim().toLowerCase());
    const shown = found.slice(0, MOST_SHOWN);
    note.textContent = found.length > shown.length ? `Filter to see ${number(found.length - shown.length)} more.` : "";
    if (found.length === 0 && filter.value) note.textContent = "No ring matches.";
    filter.hidden = rings.length < FEWEST_TO_FILTER && !filter.value;
    drawList([routed().name, shown], () => shown.map(drawLink));
  }

  fill(nav, html("header", {}, html("h2", {}, "Rings"), create), filter, list, note, deleted.element);
  return (latest) => {
    rings = latest;
    create.hidden = !mayWrite();
    draw();
    deleted.showBeside(rings);
  };
}
