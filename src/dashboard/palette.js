/** As many as theme.css defines. */
const HUES = 10;

/** Hands out colours that stay with their nodes while others come and go. */
export function createPalette() {
  /** @type {Map<string, number>} */
  let hues = new Map();
  return {
    /** @param {string[]} ids */
    assign(ids) {
      const present = new Set(ids);
      hues = new Map([...hues].filter(([id]) => present.has(id)));
      const uses = Array(HUES).fill(0);
      for (const hue of hues.values()) uses[hue]++;
      for (const id of ids.filter((id) => !hues.has(id))) {
        const rarest = uses.indexOf(Math.min(...uses));
        hues.set(id, rarest);
        uses[rarest]++;
      }
    },
    /** @type {import("./types.js").HueOf} */
    hueOf: (id) => `hue-${hues.get(id) ?? "none"}`,
  };
}
