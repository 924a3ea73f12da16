// SVG coordinates on circles around the origin. Angles are turns, clockwise from the top.

/** @param {number} radius @param {number} turn */
export function polar(radius, turn) {
  const angle = 2 * Math.PI * turn;
  return [radius * Math.sin(angle), -radius * Math.cos(angle)].map((value) => value.toFixed(2)).join(" ");
}

/**
 * Drawn in halves, because one SVG arc cannot be a whole turn.
 * @param {number} radius @param {import("./types.js").Arc} arc
 */
export function arcPath(radius, { from, to }) {
  const arcTo = (/** @type {number} */ turn) => `A${radius} ${radius} 0 0 1 ${polar(radius, turn)}`;
  return `M${polar(radius, from)}${arcTo((from + to) / 2)}${arcTo(to)}`;
}
