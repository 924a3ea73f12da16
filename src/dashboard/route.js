// The ring on show is named in the fragment, so links, reloads and the Back button work under any path.

const PREFIX = "#/rings/";

/** @param {string} name */
export const ringLink = (name) => PREFIX + encodeURIComponent(name);

export function routedRing() {
  try {
    return location.hash.startsWith(PREFIX) ? decodeURIComponent(location.hash.slice(PREFIX.length)) : "";
  } catch {
    return "";
  }
}
