import { ringApi } from "./api.js";
import { openDialog } from "./dialog.js";
import { html } from "./dom.js";
import { ringLink } from "./route.js";
import { field, input } from "./widgets.js";

const ALGORITHMS = {
  ketama: "the usual choice",
  balanced: "the most even shares",
  dubbo: "as Apache Dubbo",
  flexihash: "as PHP's Flexihash",
  groupcache: "as Go's groupcache",
  libmemcached: "as libmemcached",
  nginx: "as nginx",
  twemproxy: "as twemproxy",
};

/** Creates a ring and goes to it. @param {string} name @param {object} definition */
export async function createRing(name, definition) {
  // The browser would take these for steps in the path, and never send them.
  if (name === "." || name === "..") throw new Error(`A ring cannot be named “${name}”.`);
  await ringApi(name)
    .create(definition)
    .catch((error) => {
      throw error.code === "precondition_failed" ? new Error(`There is already a ring named “${name}”.`) : error;
    });
  location.hash = ringLink(name);
}

export function openCreateRing() {
  const name = input({ required: true, placeholder: "cache" });
  const copies = input({ type: "number", min: 1, value: 1, required: true });
  const choices = Object.entries(ALGORITHMS).map(([value, hint]) => html("option", { value }, `${value}: ${hint}`));
  const algorithm = html("select", {}, ...choices);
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
      field("Algorithm", algorithm),
      field("Node ids, one a line", nodes),
    ],
    submit: () =>
      createRing(name.value.trim(), {
        algorithm: algorithm.value,
        copies: copies.valueAsNumber,
        nodes: nodes.value
          .split("\n")
          .map((line) => line.trim())
          .filter(Boolean),
      }),
  });
}
