// The arithmetic of the circle. A point owns the arc that ends at it.

/** @import { Arc, PointsExport, Stop } from "./types.js" */

/** With more points than this, arcs are thinner than a pixel. */
const MOST_EXACT_POINTS = 2000;
const SAMPLES = 360;
/** In turns: about one pixel. */
const THINNEST_ARC = 1 / 1200;

/** @param {string} base64 */
function decode(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes.buffer;
}

export class Points {
  /** @param {PointsExport} exported */
  constructor({ positions, owners, nodes, bits, comparison }) {
    this.positions = new Uint32Array(decode(positions));
    this.owners = new Uint16Array(decode(owners));
    this.ids = nodes.map((node) => node.id);
    this.space = 2 ** bits;
    this.skipsExactHit = comparison === ">";
    this.count = this.positions.length;
    this.isSampled = this.count > MOST_EXACT_POINTS;
  }

  /** The index of the point where a key at this position starts. @param {number} position */
  #startOf(position) {
    const least = this.skipsExactHit ? position + 1 : position;
    let [low, high] = [0, this.count];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.positions[middle] < least) low = middle + 1;
      else high = middle;
    }
    return low % this.count;
  }

  /** @param {number} index @returns {Arc} */
  #arcAt(index) {
    const previous = index > 0 ? this.positions[index - 1] : this.positions[this.count - 1] - this.space;
    return { from: previous / this.space, to: this.positions[index] / this.space };
  }

  /** The whole circle: exact, or evenly spaced samples if `isSampled`. @returns {(Arc & {id: string})[]} */
  arcs() {
    if (!this.isSampled) return Array.from(this.owners, (owner, i) => ({ id: this.ids[owner], ...this.#arcAt(i) }));
    return Array.from({ length: SAMPLES }, (_, i) => ({
      id: this.ids[this.owners[this.#startOf(((i + 0.5) / SAMPLES) * this.space)]],
      from: i / SAMPLES,
      to: (i + 1) / SAMPLES,
    }));
  }

  /** Every arc of one node, widened to be visible, and joined where they then touch. @param {string} id */
  arcsOf(id) {
    const owner = this.ids.indexOf(id);
    /** @type {Arc[]} */
    const arcs = [];
    for (let i = this.owners.indexOf(owner); i >= 0; i = this.owners.indexOf(owner, i + 1)) {
      const { from, to } = this.#arcAt(i);
      const [last, end] = [arcs.at(-1), Math.max(to, from + THINNEST_ARC)];
      if (last && from <= last.to) last.to = end;
      else arcs.push({ from, to: end });
    }
    return arcs;
  }

  /**
   * Retraces a lookup. Stops come in the order met, which zones can make differ from the order of rank.
   * @param {number} position
   * @param {string[]} answer
   * @returns {Stop[]} Their turns go on past 1 when the walk wraps round.
   */
  walk(position, answer) {
    const ranks = new Map(answer.map((id, i) => [this.ids.indexOf(id), i + 1]));
    const start = this.#startOf(position);
    const stops = [];
    for (let step = 0, passed = 0; step < this.count && ranks.size > 0; step++, passed++) {
      const index = (start + step) % this.count;
      const owner = this.owners[index];
      const rank = ranks.get(owner);
      if (!rank) continue;
      const laps = this.positions[index] < position ? 1 : 0;
      stops.push({ id: this.ids[owner], rank, passed, turn: laps + this.positions[index] / this.space });
      ranks.delete(owner);
      passed = -1;
    }
    return stops;
  }
}
