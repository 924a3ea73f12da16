import { createAlgorithmFields } from "./algorithm-fields.js";
import { ringApi } from "./api.js";
import { openDialog } from "./dialog.js";
import { html } from "./dom.js";
import { ringLink } from "./route.js";
import { field, input } from "./widgets.js";

/** Creates a ring and goes to it. @param {string} name @param {object} definition @param {boolean} force */
export async function createRing(name, definition, force = false) {
  // The browser would take these for steps in the path, and never send them.
  if (name === "." || name === "..") throw new Error(`A ring cannot be named “${name}”.`);
  await ringApi(name)
    .create(definition, force)
    .catch((error) => {
      throw error.code === "precondition_failed" ? new Error(`There is already a ring named “${name}”.`) : error;
    });
  location.hash = ringLink(name);
}

export function openCreateRing() {
  const name = input({ required: true, placeholder: "cache" });
  const copies = input({ type: "number", min: 1, value: 1, required: true });
  const algorithm = createAlgorithmFields();
  const nodes = html("textarea", {
    rows: 4,
    spellcheck: "false",
    autocapitalize: "off",
    placeholder: "cache-a\ncache-b",
  });
  openDialog({
    title: "New ring",
    action: "Create",
    content: [
      html("div", { class: "fields" }, field("Name", name), field("Copies of a key", copies)),
      ...algorithm.elements,
      field("Node ids, one a line", nodes),
    ],
    submit(force) {
      const ids = nodes.value
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean);
      return createRing(name.value.trim(), { ...algorithm.read(), copies: copies.valueAsNumber, nodes: ids }, force);
    },
  });
}
