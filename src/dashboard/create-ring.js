import { ringApi } from "./api.js";
import { WENT_THROUGH } from "./change-plan.js";
import { openDialog } from "./dialog.js";
import { createRingFields } from "./ring-fields.js";
import { isProblem } from "./request.js";
import { ringLink } from "./route.js";
import { field, input, textarea } from "./widgets.js";

/** Returns what to tell the user. @param {string} name @param {object} ring */
export async function createRing(name, ring, { force = false, wasUnanswered = false } = {}) {
  // The browser would take these for steps in the path, and never send them.
  if (name === "." || name === "..") throw new Error(`A ring cannot be named “${name}”.`);
  const api = ringApi(name);
  try {
    await api.apply({ ring }, "", { force });
    return `Created ${name}`;
  } catch (error) {
    if (!isProblem(error, "precondition_failed")) throw error;
    if (wasUnanswered && (await api.has({ ring }))) return WENT_THROUGH;
    throw new Error(`There is already a ring named “${name}”.`, { cause: error });
  }
}

/** @param {string} text */
const idsIn = (text) =>
  text
    .split(/[\n,]/)
    .map((id) => id.trim())
    .filter(Boolean);

export function openCreateRing() {
  const name = input({ required: true, placeholder: "cache" });
  const fields = createRingFields();
  const nodes = textarea({ rows: 4, placeholder: "cache-a\ncache-b" });
  let created = "";
  openDialog({
    title: "New ring",
    action: () => "Create",
    content: [
      field("Name", name),
      ...fields.elements,
      field("Node ids, on separate lines or with commas between", nodes),
    ],
    submit(attempt) {
      created = name.value.trim();
      return createRing(created, { ...fields.read(), nodes: idsIn(nodes.value) }, attempt);
    },
    onDone: () => (location.hash = ringLink(created)),
  });
}
