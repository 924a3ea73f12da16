// What a change would move, or did move, in words and bars.

import { html } from "./dom.js";
import { counted, percent, sentence } from "./format.js";
import { bar, button, nodeName } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Diff, FieldChange, HueOf } from "./types.js" */

const MOST_TRANSFERS = 6;
const FIRST_FIELDS = 10;
const FURTHER_FIELDS = 200;

const TENSES = {
  planned: {
    move: "would move",
    holders: "would change holders",
    owner: "would change owner",
    nothing: "This would change nothing.",
  },
  past: { move: "moved", holders: "changed holders", owner: "changed owner", nothing: "Nothing differs." },
};

const arrow = () => html("span", { role: "img", "aria-label": "to" }, "→");

/** @param {Diff} diff @param {HueOf} hueOf */
function describeTransfers({ transfers, truncated }, hueOf) {
  const party = (/** @type {string | null} */ id) => (id === null ? html("em", {}, "no node") : nodeName(id, hueOf));
  const largest = transfers
    .slice(0, MOST_TRANSFERS)
    .map(({ from, to, share }) =>
      html("li", { class: to === null && "lost" }, party(from), arrow(), party(to), html("b", {}, percent(share))),
    );
  const others = transfers.length - largest.length;
  return [
    largest.length > 0 && html("ul", { class: "transfers" }, ...largest),
    others > 0 &&
      html("p", { class: "muted" }, `and ${truncated ? "over " : ""}${counted(others, "smaller transfer")}`),
  ];
}

/** @param {FieldChange} change @param {Child} whose */
function drawField({ field, from, to }, whose) {
  const value = (/** @type {string | null} */ text) =>
    text ? html("bdi", {}, text) : html("em", {}, text === null ? "none" : "empty");
  return html(
    "li",
    {},
    ...(whose ? [html("span", {}, whose), " "] : []),
    html("bdi", { class: "muted" }, field),
    " ",
    html("span", {}, value(from), " ", arrow(), " ", value(to)),
  );
}

/** @param {FieldChange[]} changes */
export function describeOthersChanges(changes) {
  if (changes.length === 0) return undefined;
  return html(
    "section",
    { class: "notice", "aria-label": "Changed meanwhile" },
    html("b", {}, "This has changed since you opened it"),
    html("ul", { class: "field-changes" }, ...changes.map((change) => drawField(change, undefined))),
  );
}

/**
 * A rollback can change thousands, so they are drawn as they are asked for.
 * @param {FieldChange[]} changes @param {HueOf} hueOf
 */
function describeFields(changes, hueOf) {
  const list = html("ul", { class: "field-changes", "aria-label": "Changed fields" });
  const more = button("", () => extend(FURTHER_FIELDS), { class: "quiet" });
  const whose = (/** @type {FieldChange} */ { node }) =>
    node === undefined ? html("em", {}, "the ring") : nodeName(node, hueOf);

  /** @param {number} count */
  function extend(count) {
    const drawn = list.childElementCount;
    list.append(...changes.slice(drawn, drawn + count).map((change) => drawField(change, whose(change))));
    const left = changes.length - list.childElementCount;
    more.textContent = `Show ${counted(Math.min(left, FURTHER_FIELDS), "more field")}`;
    more.hidden = left === 0;
  }

  extend(FIRST_FIELDS);
  return changes.length > 0 ? [list, more] : [];
}

/** @param {Diff} diff @param {HueOf} hueOf @param {keyof typeof TENSES} tense */
export function describeDiff(diff, hueOf, tense) {
  const words = TENSES[tense];
  if (!diff.changed) return [html("p", { class: "empty" }, words.nothing)];

  const figure = (/** @type {number} */ share) => `${diff.sampled ? "About " : ""}${percent(share)}`;
  // Copies can move in bulk while every owner stays.
  const hasCopies = diff.copies > 1;
  const [share, verb] = hasCopies ? [diff.holders_moved, words.holders] : [diff.moved, words.move];
  return [
    html("p", { class: "moved" }, html("strong", {}, figure(share)), ` of the keys ${verb}`),
    bar(share),
    diff.zone_skew !== undefined && html("p", { class: "notice" }, sentence(diff.zone_skew)),
    // A dialog has its own place for these, with the means to overrule them.
    ...(tense === "past" ? diff.doubts : []).map((doubt) => html("p", { class: "notice" }, sentence(doubt))),
    // History has the summary beside this already.
    tense === "planned" && html("p", { class: "muted" }, `Change: ${diff.summary}`),
    ...describeFields(diff.changes, hueOf),
    hasCopies && html("p", { class: "owners" }, `${figure(diff.moved)} of the keys ${words.owner}`),
    ...describeTransfers(diff, hueOf),
  ];
}
