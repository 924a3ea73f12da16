// SVG coordinates on circles around the origin. Angles are turns, clockwise from the top.

/** @import { Arc } from "./types.js" */

/** @param {number} radius @param {number} turn */
export function polar(radius, turn) {
  const angle = 2 * Math.PI * turn;
  return [radius * Math.sin(angle), -radius * Math.cos(angle)].map((value) => value.toFixed(2)).join(" ");
}

/**
 * Goes either way round. A long one is drawn in halves, because one SVG arc cannot be a whole turn.
 * @param {number} radius @param {number} from @param {number} to
 */
function curve(radius, from, to) {
  const arcTo = (/** @type {number} */ turn) => `A${radius} ${radius} 0 0 ${to > from ? 1 : 0} ${polar(radius, turn)}`;
  return (Math.abs(to - from) > 0.25 ? arcTo((from + to) / 2) : "") + arcTo(to);
}

/** @param {number} radius @param {Arc} arc */
export const arcPath = (radius, { from, to }) => `M${polar(radius, from)}${curve(radius, from, to)}`;

/**
 * An outline to fill. Rounding can turn a tiny arc any way, and a wide stroke along it would stick out of the band.
 * @param {number} inner @param {number} outer @param {Arc} arc
 */
export const sectorPath = (inner, outer, { from, to }) =>
  `${arcPath(outer, { from, to })}L${polar(inner, to)}${curve(inner, to, from)}Z`;
