// A modal form that makes one write. The browser traps the focus in it and closes it on Escape.

import { doubtsIn, explain } from "./api.js";
import { html, rememberFocus } from "./dom.js";
import { createDoubts } from "./doubts.js";
import { alertBox, button } from "./widgets.js";

/**
 * @param {object} options
 * @param {string} options.title
 * @param {string} options.action The label of the button that submits.
 * @param {import("./dom.js").Child[]} options.content
 * @param {HTMLElement} [options.outcome] Goes below the doubts, since it can be long enough to push them out of sight.
 * @param {(force: boolean) => Promise<void>} options.submit The dialog closes if this succeeds, and shows the error or
 *   the doubts if not. `force` is set only if the user has overruled doubts about the form as it now stands.
 */
export function openDialog({ title, action, content, outcome, submit }) {
  const restoreFocus = rememberFocus();
  const dialog = html("dialog", { "aria-label": title, onclose });
  const alert = alertBox();
  const doubts = createDoubts(drawConfirm);
  const confirm = html("button", { class: "primary" }, action);
  const footer = html(
    "footer",
    {},
    button("Cancel", () => dialog.close()),
    confirm,
  );
  const parts = [html("h2", {}, title), ...content, doubts.element, outcome, alert, footer];
  const form = html("form", { onsubmit, oninput }, ...parts);
  let isReady = true;
  let isSubmitting = false;
  let edits = 0;

  function drawConfirm() {
    confirm.textContent = doubts.areRaised() ? `${action} anyway` : action;
    confirm.disabled = !isReady || (doubts.areRaised() && !doubts.areOverruled());
  }

  function oninput() {
    edits++;
    doubts.show([]);
  }

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (isSubmitting) return;
    isSubmitting = true;
    alert.textContent = "";
    const editsBefore = edits;
    try {
      await submit(doubts.areOverruled());
      dialog.close();
    } catch (error) {
      const raised = doubtsIn(error);
      if (raised.length === 0) alert.textContent = explain(error);
      // Overruling doubts about an earlier text would force one that nobody has judged.
      else if (edits !== editsBefore) alert.textContent = "Nothing was written, and the form has changed. Try again.";
      else doubts.show(raised);
      if (confirm.disabled && doubts.areRaised()) doubts.element.focus();
    }
    isSubmitting = false;
  }

  function onclose() {
    dialog.remove();
    restoreFocus();
  }

  dialog.append(form);
  document.body.append(dialog);
  dialog.showModal();
  return {
    form,
    confirm,
    alert,

    /** @param {boolean} ready Whether there is a write to submit. @param {string[]} known Doubts about it. */
    setReady(ready, known = []) {
      isReady = ready;
      doubts.show(known);
    },
  };
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}
