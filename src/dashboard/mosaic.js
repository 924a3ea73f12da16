// The picture of a ring that is not a circle: a sample of keys, each in the colour of its owner.

import { fill, html, svg } from "./dom.js";
import { counted } from "./format.js";
import { describeLoad } from "./loads.js";
import { nodeName } from "./widgets.js";

/** @import { HueOf, Snapshot } from "./types.js" */

const SIDE = 20;

/** Always the same, so that a square changes colour only when its key moves. */
export const SAMPLE_KEYS = Array.from({ length: SIDE * SIDE }, (_, i) => `key-${i}`);

/** @param {number} index */
const square = (index) => `M${(index % SIDE) + 0.07} ${Math.floor(index / SIDE) + 0.07}h.86v.86h-.86z`;

/** @param {HueOf} hueOf */
export function createMosaic(hueOf) {
  const [tiles, picked] = ["tiles", "picked"].map((name) => svg("g", { class: name }));
  const label = `The owners of ${counted(SAMPLE_KEYS.length, "sample key")}. The table of nodes gives the shares.`;
  const picture = svg("svg", { viewBox: `0 0 ${SIDE} ${SIDE}`, role: "img", "aria-label": label }, tiles, picked);
  const caption = html("figcaption");
  const element = html("figure", { class: "mosaic" }, picture, caption);
  /** @type {Snapshot} */
  let snapshot;
  /** @type {string | undefined} */
  let pickedId;

  /** @param {string} hue @param {(owner: string) => boolean} isIncluded */
  function squares(hue, isIncluded) {
    const d = SAMPLE_KEYS.map((_, i) => (isIncluded(snapshot.sample[i]) ? square(i) : "")).join("");
    return svg("path", { class: `tile ${hue}`, d });
  }

  function drawPicked() {
    const [id, { ring, loads, sample }] = [pickedId, snapshot];
    const load = id === undefined ? undefined : loads.get(id);
    tiles.classList.toggle("faded", load !== undefined);
    if (id !== undefined && load) {
      fill(
        picked,
        squares(hueOf(id), (owner) => owner === id),
      );
      return fill(caption, nodeName(id, hueOf), ` ${describeLoad(load, ring.copies).join(" ")}`);
    }
    fill(picked);
    const legend = `Each square is one of ${SAMPLE_KEYS.length} sample keys, in the colour of the node that owns it.`;
    fill(caption, sample.length > 0 ? legend : "No node can answer.");
  }

  /** @param {string} [id] */
  function pick(id) {
    if (id === pickedId) return;
    pickedId = id;
    drawPicked();
  }

  picture.addEventListener("pointerleave", () => pick());
  picture.addEventListener("pointermove", ({ clientX, clientY }) => {
    const { x, y, width } = picture.getBoundingClientRect();
    const [column, row] = [clientX - x, clientY - y].map((offset) => Math.floor((SIDE * offset) / width));
    pick(snapshot.sample[row * SIDE + column]);
  });

  return {
    element,
    pick,

    /** @param {Snapshot} next */
    show(next) {
      snapshot = next;
      element.hidden = snapshot.points !== undefined;
      if (element.hidden) return;
      const hues = new Set(SAMPLE_KEYS.map((_, i) => hueOf(snapshot.sample[i])));
      fill(tiles, ...[...hues].map((hue) => squares(hue, (owner) => hueOf(owner) === hue)));
      drawPicked();
    },
  };
}
