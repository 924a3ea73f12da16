// Builds elements. Strings only ever become text nodes or attribute values, so no id can turn into markup.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function under `onclick` and the like becomes a listener.
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}

/**
 * Hides the element if there is no text. The same text is not set again, or a screen reader would repeat it.
 * @param {HTMLElement} element @param {string} text
 */
export function setMessage(element, text) {
  if (element.textContent !== text) element.textContent = text;
  element.hidden = !text;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** Returns a function that puts the focus back, on the element with the same `data-focus` if a redraw replaced it. */
export function rememberFocus() {
  const key = document.activeElement?.getAttribute("data-focus");
  return () => {
    if (!key) return;
    const successor = document.querySelector(`[data-focus="${CSS.escape(key)}"]`);
    (successor instanceof HTMLElement ? successor : byId("view")).focus({ preventScroll: true });
  };
}

/** Like `fill`, for content that a live update may replace under the keyboard. @type {typeof fill} */
export function redraw(element, ...children) {
  const restoreFocus = element.contains(document.activeElement) ? rememberFocus() : undefined;
  fill(element, ...children);
  restoreFocus?.();
}

/**
 * For content that is polled. A needless redraw would make a screen reader lose its place.
 * @param {Element} element @returns {(facts: unknown, make: () => Child[]) => void} Redraws if the facts have changed.
 */
export function drawerOf(element) {
  /** @type {string | undefined} */
  let drawn;
  return (facts, make) => {
    const drawing = JSON.stringify([facts]);
    if (drawing !== drawn) redraw(element, ...make());
    drawn = drawing;
  };
}
