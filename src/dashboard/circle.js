// The picture of a ring: its arcs, one node picked out, and a key's walk.

import { fill, html, svg } from "./dom.js";
import { counted } from "./format.js";
import { arcPath, polar, sectorPath } from "./geometry.js";
import { describeLoad } from "./loads.js";
import { placedNodesOf } from "./members.js";
import { nodeName } from "./widgets.js";

/** @import { Arc, HueOf, Snapshot, Walk } from "./types.js" */

const RADIUS = { needle: 112, inner: 132, edge: 168, trail: 177, badge: 203 };
/** In turns. Badges are spread this far apart, since their points are often closer than a pixel. */
const BADGE_SPACING = 0.022;
const MOST_BADGES = 9;

/** @param {string} hue @param {Arc[]} arcs */
const band = (hue, arcs) =>
  svg("path", { class: `band ${hue}`, d: arcs.map((arc) => sectorPath(RADIUS.inner, RADIUS.edge, arc)).join("") });

/** @param {Walk} walk @param {HueOf} hueOf */
function drawWalk({ turn, stops }, hueOf) {
  let badgeTurn = -Infinity;
  const badges = stops.slice(0, MOST_BADGES).flatMap((stop) => {
    badgeTurn = Math.max(stop.turn, badgeTurn + BADGE_SPACING);
    const centre = polar(RADIUS.badge, badgeTurn);
    const badge = { class: `badge ${hueOf(stop.id)}`, transform: `translate(${centre})` };
    return [
      svg("path", {
        class: "leader",
        d: `M${polar(RADIUS.edge, stop.turn)}L${polar(RADIUS.trail + 5, stop.turn)}L${centre}`,
      }),
      svg("g", badge, svg("circle", { r: 12 }), svg("text", {}, String(stop.rank))),
    ];
  });
  const needle = `M${polar(RADIUS.needle, turn)}L${polar(RADIUS.trail, turn)}`;
  return [
    ...badges,
    svg("path", { class: "trail", d: needle + arcPath(RADIUS.trail, { from: turn, to: stops.at(-1)?.turn ?? turn }) }),
    svg("circle", { class: "key-dot", r: 6, transform: `translate(${polar(RADIUS.needle, turn)})` }),
  ];
}

/** @param {Snapshot} snapshot */
const countedNodes = ({ ring }) => counted(placedNodesOf(ring).length, "node");

/** @param {HueOf} hueOf */
export function createCircle(hueOf) {
  const [bands, picked, trail] = ["bands", "picked", "walk"].map((name) => svg("g", { class: name }));
  const track = band("hue-none", [{ from: 0, to: 1 }]);
  const picture = svg("svg", { viewBox: "-220 -220 440 440", role: "img" }, track, bands, picked, trail);
  const centre = html("div", { class: "centre", "aria-hidden": "true" });
  const caption = html("figcaption");
  const element = html("figure", { class: "circle" }, html("div", { class: "dial" }, picture, centre), caption);
  /** @type {Snapshot} */
  let snapshot;
  /** @type {(Arc & {id: string})[]} */
  let arcs = [];
  /** @type {Walk | undefined} */
  let walk;
  /** @type {string | undefined} */
  let pickedId;

  function drawCentre() {
    const load = pickedId === undefined ? undefined : snapshot.loads.get(pickedId);
    const owner = walk?.stops.find((stop) => stop.rank === 1);
    /** @param {string} above @param {Node | string} main @param {string[]} below */
    function lines(above, main, ...below) {
      const strong = html("strong", {}, main);
      strong.style.setProperty("--letters", String(strong.textContent?.length));
      fill(centre, html("span", {}, above), strong, ...below.map((line) => html("span", {}, line)));
    }
    if (load && pickedId !== undefined)
      lines("", nodeName(pickedId, hueOf), ...describeLoad(load, snapshot.ring.copies));
    else if (walk && owner) lines(`“${walk.key}” goes to`, nodeName(owner.id, hueOf), "");
    else lines("", countedNodes(snapshot), snapshot.points?.count ? "" : "none can answer");
  }

  function drawPicked() {
    const [id, { points }] = [pickedId, snapshot];
    const isPicked = id !== undefined && points !== undefined && points.ids.includes(id);
    bands.classList.toggle("faded", isPicked);
    fill(picked, isPicked && band(hueOf(id), points.arcsOf(id)));
    drawCentre();
  }

  /** @param {string} [id] */
  function pick(id) {
    if (id === pickedId) return;
    pickedId = id;
    drawPicked();
  }

  bands.addEventListener("pointerleave", () => pick());
  bands.addEventListener("pointermove", ({ clientX, clientY }) => {
    const { x, y, width, height } = picture.getBoundingClientRect();
    const turn = (Math.atan2(clientX - x - width / 2, y + height / 2 - clientY) / (2 * Math.PI) + 1) % 1;
    pick((arcs.find((arc) => turn <= arc.to) ?? arcs[0])?.id);
  });

  return {
    element,
    pick,

    /** @param {Snapshot} next */
    show(next) {
      snapshot = next;
      const { points } = snapshot;
      element.hidden = !points;
      if (!points) return;
      arcs = points.arcs();
      // One path for each colour keeps the picture small, however many nodes there are.
      const hues = new Set(arcs.map((arc) => hueOf(arc.id)));
      fill(
        bands,
        ...[...hues].map((hue) =>
          band(
            hue,
            arcs.filter((arc) => hueOf(arc.id) === hue),
          ),
        ),
      );
      const size = `${counted(points.count, "point")} of ${countedNodes(snapshot)}`;
      picture.setAttribute("aria-label", `The circle: ${size}. The table of nodes gives each one's share.`);
      caption.textContent = points.isSampled
        ? "A sample of the arcs. Point at a node to see all that it owns."
        : "Each arc is a range of keys, in the colour of the node that owns it.";
      drawPicked();
    },

    /** @param {Walk} [next] */
    showWalk(next) {
      walk = next;
      fill(trail, ...(walk ? drawWalk(walk, hueOf) : []));
      drawCentre();
    },
  };
}
