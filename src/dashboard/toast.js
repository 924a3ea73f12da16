// Outcomes that have no dialog to appear in.

import { byId, html } from "./dom.js";
import { button } from "./widgets.js";

const BRIEF_MS = 4000;

/** A note that stays until it is removed. @param {string} message */
export const lastingToast = (message) => byId("toast").appendChild(html("p", {}, message));

/** @param {string} message */
export function toast(message) {
  byId("toast").querySelector(".brief")?.remove();
  const note = lastingToast(message);
  note.className = "brief";
  setTimeout(() => note.remove(), BRIEF_MS);
}

/** @param {string} message */
export function failureToast(message) {
  const note = lastingToast(message);
  note.className = "failed";
  note.append(button("Dismiss", () => note.remove()));
}
