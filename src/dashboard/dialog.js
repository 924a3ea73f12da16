// A modal form. The browser traps the focus in it and closes it on Escape.

import { explain } from "./api.js";
import { html, rememberFocus } from "./dom.js";
import { alertBox, button } from "./widgets.js";

/**
 * @param {object} options
 * @param {string} options.title
 * @param {string} options.action The label of the button that submits.
 * @param {import("./dom.js").Child[]} options.content
 * @param {() => Promise<void>} options.submit The dialog closes if this succeeds, and shows the error if not.
 */
export function openDialog({ title, action, content, submit }) {
  const restoreFocus = rememberFocus();
  const dialog = html("dialog", { "aria-label": title, onclose });
  const alert = alertBox();
  const confirm = html("button", { class: "primary" }, action);
  const footer = html(
    "footer",
    {},
    button("Cancel", () => dialog.close()),
    confirm,
  );
  const form = html("form", { onsubmit }, html("h2", {}, title), ...content, alert, footer);
  let isSubmitting = false;

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (isSubmitting) return;
    isSubmitting = true;
    alert.textContent = "";
    await submit().then(
      () => dialog.close(),
      (error) => (alert.textContent = explain(error)),
    );
    isSubmitting = false;
  }

  function onclose() {
    dialog.remove();
    restoreFocus();
  }

  dialog.append(form);
  document.body.append(dialog);
  dialog.showModal();
  return { form, confirm, alert };
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}
