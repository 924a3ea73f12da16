// What is on show is named in the fragment, so links, reloads and the Back button work under any path.

/** @param {string} name @param {number} [version] */
export const ringLink = (name, version) =>
  `#/rings/${encodeURIComponent(name)}${version === undefined ? "" : `?version=${version}`}`;

/** @returns {{name: string, version?: number}} The name is empty if no ring is named. */
export function routed() {
  const [, name = "", version] = /^#\/rings\/(.*?)(?:\?version=(\d+))?$/.exec(location.hash) ?? [];
  try {
    return { name: decodeURIComponent(name), version: version ? Number(version) : undefined };
  } catch {
    return { name: "" };
  }
}
