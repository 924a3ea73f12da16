// The form for a ring's mode, algorithm and settings. The server says which algorithms and settings there are.

import { listAlgorithms } from "./api.js";
import { fill, html } from "./dom.js";
import { sentence } from "./format.js";
import { explain } from "./request.js";
import { failure, field, input } from "./widgets.js";

/** @import { Algorithm, Mode, Ring, Setting, SettingValue } from "./types.js" */

const HASH_TAG = "two characters, such as {}: where a key has text between them, only that is hashed";

/** @type {Record<Mode | "", {label: string, about: string}>} */
const MODES = {
  "": { label: "Not chosen", about: "Lookups work as on a cache, but there are no holders and no handoffs." },
  cache: {
    label: "cache: what can be fetched again",
    about: "Keys move at once. While a node is out, the next one stands in.",
  },
  data: {
    label: "data: what must not be lost",
    about: "Keys move only by a handoff, and stay with a node that is out.",
  },
};

/** @param {unknown} value */
const textOf = (value) => (Array.isArray(value) ? value.join(", ") : String(value));

/** A ring's settings, as text. @param {Ring} ring @param {Algorithm} algorithm */
export function settingsOf(ring, { settings }) {
  const names = [...settings.map(({ name }) => name), "hash_tag"];
  return Object.fromEntries(names.filter((name) => name in ring).map((name) => [name, textOf(ring[name])]));
}

/** The type of the initial value is the type of any other. @param {SettingValue} initial @param {string[]} choices */
function controlFor(initial, choices) {
  if (typeof initial === "boolean") {
    const control = input({ type: "checkbox", checked: initial });
    return { control, read: () => control.checked };
  }
  if (choices.length > 0) {
    const options = choices.map((value) => html("option", { selected: value === initial }, value));
    const control = html("select", {}, ...options);
    return { control, read: () => control.value };
  }
  if (Array.isArray(initial)) {
    const pattern = String.raw`\s*\d+([\s,]+\d+)*\s*`;
    const control = input({ value: textOf(initial), required: true, pattern, title: "Numbers, such as 0, 1" });
    return { control, read: () => control.value.match(/\d+/g)?.map(Number) };
  }
  const isNumber = typeof initial === "number";
  const control = input({ type: isNumber ? "number" : "text", value: initial, required: isNumber });
  return { control, read: () => (isNumber ? control.valueAsNumber : control.value) };
}

/** @param {Setting} setting @param {Ring} [ring] Its value takes the place of the default. */
function settingField({ name, about, choices, default: standard }, ring) {
  const { control, read } = controlFor(/** @type {SettingValue} */ (ring?.[name] ?? standard), choices);
  const id = `about-${name}`;
  control.setAttribute("aria-describedby", id);
  const hint = html("small", { id, class: "muted" }, sentence(about));
  return { name, read, element: html("div", {}, field(name, control), hint) };
}

/** @param {Mode} [initial] A ring that has a mode cannot go back to none. */
function modeField(initial) {
  const options = Object.entries(MODES)
    .filter(([value]) => value || !initial)
    .map(([value, { label }]) => html("option", { value, selected: value === initial }, label));
  const control = html("select", { "aria-describedby": "about-mode", oninput: drawHint }, ...options);
  const hint = html("small", { id: "about-mode", class: "muted" });

  function drawHint() {
    hint.textContent = MODES[/** @type {Mode | ""} */ (control.value)].about;
  }

  drawHint();
  const element = html("div", { class: "mode" }, field("Mode", control), hint);
  return { element, read: () => control.value || undefined };
}

/** @param {Ring} [ring] The one to start from. @param {Algorithm[]} [known] Spares asking the server. */
export function createRingFields(ring, known) {
  const mode = modeField(ring?.mode);
  // Being required, it holds the form back until the list has come.
  const choice = html("select", { required: true, oninput: drawSettings });
  const copies = input({ type: "number", min: 1, value: ring?.copies ?? 1, required: true });
  const hashTag = settingField({ name: "hash_tag", about: HASH_TAG, default: "", choices: [] }, ring);
  const settings = html("div", { class: "settings" });
  /** @type {Algorithm[]} */
  let algorithms = [];
  /** @type {ReturnType<typeof settingField>[]} */
  let fields = [];

  function drawSettings() {
    const own = choice.value === ring?.algorithm ? ring : undefined;
    fields = [...algorithms[choice.selectedIndex].settings.map((setting) => settingField(setting, own)), hashTag];
    fill(settings, ...fields.map(({ element }) => element));
  }

  /** @param {Algorithm[]} listed */
  function offer(listed) {
    algorithms = listed;
    const option = (/** @type {Algorithm} */ { name, about }) =>
      html("option", { value: name, selected: name === ring?.algorithm }, `${name}: ${about}`);
    fill(choice, ...algorithms.map(option));
    drawSettings();
  }

  function load() {
    listAlgorithms().then(offer, (error) =>
      fill(settings, failure(`The algorithms could not be listed. ${explain(error)}`, load)),
    );
  }

  if (known) offer(known);
  else load();
  return {
    elements: [
      mode.element,
      html("div", { class: "fields" }, field("Algorithm", choice), field("Copies of a key", copies)),
      settings,
    ],

    /** The fields of a ring's definition. @returns {Record<string, unknown>} */
    read: () => ({
      mode: mode.read(),
      algorithm: choice.value,
      copies: copies.valueAsNumber,
      ...Object.fromEntries(fields.map(({ name, read }) => [name, read()])),
    }),
  };
}
