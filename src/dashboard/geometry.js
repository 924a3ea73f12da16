// SVG coordinates on circles around the origin. Angles are turns, clockwise from the top.

/** @param {number} radius @param {number} turn */
export function polar(radius, turn) {
  const angle = 2 * Math.PI * turn;
  return [radius * Math.sin(angle), -radius * Math.cos(angle)].map((value) => value.toFixed(2)).join(" ");
}

/**
 * A long one is drawn in halves, because one SVG arc cannot be a whole turn. A short one is not: rounding can put
 * a corner between tiny halves, which a wide stroke turns into a blot.
 * @param {number} radius @param {import("./types.js").Arc} arc
 */
export function arcPath(radius, { from, to }) {
  const arcTo = (/** @type {number} */ turn) => `A${radius} ${radius} 0 0 1 ${polar(radius, turn)}`;
  const firstHalf = to - from > 0.25 ? arcTo((from + to) / 2) : "";
  return `M${polar(radius, from)}${firstHalf}${arcTo(to)}`;
}
