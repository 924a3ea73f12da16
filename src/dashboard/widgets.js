// Small pieces of interface that several views share.

import { html } from "./dom.js";

/** @import { Attributes, Child } from "./dom.js" */
/** @import { HueOf } from "./types.js" */

/** A phone must not correct ids, keys and names. */
const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/** @param {string} label @param {() => unknown} onclick @param {Attributes} attributes */
export function button(label, onclick, attributes = {}) {
  return html("button", { type: "button", onclick, ...attributes }, label);
}

/** @param {Attributes} attributes */
export const input = (attributes) => html("input", { ...VERBATIM, ...attributes });

/** @param {Attributes} attributes @param {string} text */
export const textarea = (attributes, text = "") => html("textarea", { ...VERBATIM, ...attributes }, text);

/** @param {string} label @param {HTMLElement} control */
export function field(label, control) {
  return html("label", { class: "field" }, html("span", {}, label), control);
}

/** @param {string} title @param {Child[]} tools Shown beside the title. @param {Child[]} content */
export function card(title, tools, ...content) {
  const head = html("header", {}, html("h2", {}, title), ...tools);
  return html("section", { class: "card", "aria-label": title }, head, ...content);
}

/** @param {string} id @param {HueOf} hueOf */
export function nodeName(id, hueOf) {
  return html("span", { class: `node-name ${hueOf(id)}` }, html("bdi", {}, id));
}

/** @param {number} filled @param {number} [mark] Both are fractions of the bar's length. */
export function bar(filled, mark) {
  const element = html("span", { class: "bar", "aria-hidden": "true" }, mark ? html("i") : undefined);
  // The content security policy forbids style attributes, but not this.
  element.style.setProperty("--filled", String(filled));
  element.style.setProperty("--mark", String(mark ?? 0));
  return element;
}

/** A place for errors, which takes no room while it is empty. */
export function alertBox() {
  return html("p", { class: "alert", role: "alert" });
}

/** @param {string} message @param {() => unknown} retry */
export function failure(message, retry) {
  return html("p", { class: "alert", role: "alert" }, message, " ", button("Try again", retry));
}
