// The choice of an algorithm and its settings. The server says which there are.

import { explain, listAlgorithms } from "./api.js";
import { fill, html } from "./dom.js";
import { sentence } from "./format.js";
import { button, field, input } from "./widgets.js";

/** @import { Algorithm, Setting } from "./types.js" */

/** The type of a setting's default is the type of its values. @param {Setting} setting */
function controlFor({ default: initial, choices }) {
  if (choices.length > 0) {
    const options = choices.map((value) => html("option", { selected: value === initial }, value));
    const control = html("select", {}, ...options);
    return { control, read: () => control.value };
  }
  if (Array.isArray(initial)) {
    const pattern = String.raw`\s*\d+([\s,]+\d+)*\s*`;
    const control = input({ value: initial.join(", "), required: true, pattern, title: "Numbers, such as 0, 1" });
    return { control, read: () => control.value.match(/\d+/g)?.map(Number) };
  }
  const isNumber = typeof initial === "number";
  const control = input({ type: isNumber ? "number" : "text", value: initial, required: true });
  return { control, read: () => (isNumber ? control.valueAsNumber : control.value) };
}

/** @param {Setting} setting */
function settingField(setting) {
  const { control, read } = controlFor(setting);
  const id = `about-${setting.name}`;
  control.setAttribute("aria-describedby", id);
  const about = html("small", { id, class: "muted" }, sentence(setting.about));
  return { name: setting.name, read, element: html("div", {}, field(setting.name, control), about) };
}

export function createAlgorithmFields() {
  // Being required, it holds the form back until the list has come.
  const choice = html("select", { required: true, onchange: drawSettings });
  const settings = html("div", { class: "settings" });
  /** @type {Algorithm[]} */
  let algorithms = [];
  /** @type {ReturnType<typeof settingField>[]} */
  let fields = [];

  function drawSettings() {
    fields = algorithms[choice.selectedIndex].settings.map(settingField);
    fill(settings, ...fields.map(({ element }) => element));
  }

  async function load() {
    try {
      algorithms = await listAlgorithms();
      fill(choice, ...algorithms.map(({ name, about }) => html("option", { value: name }, `${name}: ${about}`)));
      drawSettings();
    } catch (error) {
      const message = `The algorithms could not be listed. ${explain(error)}`;
      fill(settings, html("p", { class: "alert", role: "alert" }, message, " ", button("Try again", load)));
    }
  }

  load();
  return {
    elements: [field("Algorithm", choice), settings],

    /** The fields of a ring's definition. */
    read: () => ({ algorithm: choice.value, ...Object.fromEntries(fields.map(({ name, read }) => [name, read()])) }),
  };
}
