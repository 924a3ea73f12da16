// A modal form that makes one write. The browser traps the focus in it and closes it on Escape.

import { html, rememberFocus, setMessage } from "./dom.js";
import { createDoubts } from "./doubts.js";
import { doubtsIn, explain, NoAnswer } from "./request.js";
import { failureToast, lastingToast, toast } from "./toast.js";
import { alertBox, button } from "./widgets.js";

/**
 * @typedef {object} Attempt
 * @property {boolean} force Set only if the user has overruled doubts about the form as it now stands.
 * @property {boolean} wasUnanswered An earlier attempt may have gone through.
 */

/** A tap or an Enter this soon after something appears was aimed at what was there before. */
const UNREAD_MS = 600;

/** @param {unknown} error @param {string} advice For a write that may have been made. */
const explainWrite = (error, advice) =>
  error instanceof NoAnswer ? `${explain(error)} The change may have gone through. ${advice}` : explain(error);

/**
 * @param {object} options
 * @param {string} options.title
 * @param {() => string} options.action The label of the button that submits.
 * @param {import("./dom.js").Child[]} options.content
 * @param {HTMLElement} [options.outcome] Goes below the doubts, since it can be long enough to push them out of sight.
 * @param {(attempt: Attempt) => Promise<string>} options.submit Returns what was done. It must be safe to repeat.
 * @param {() => void} [options.onDone] Not called if the user has closed the dialog and moved on.
 */
export function openDialog({ title, action, content, outcome, submit, onDone }) {
  const restoreFocus = rememberFocus();
  const dialog = html("dialog", { class: "opening", "aria-label": title, onclose });
  const alert = alertBox();
  const doubts = createDoubts(drawButtons);
  const confirm = html("button", { class: "primary" });
  const cancel = button("", () => dialog.close());
  const footer = html("footer", {}, alert, cancel, confirm);
  const form = html("form", { onsubmit, oninput }, html("h2", {}, title), ...content, doubts.element, outcome, footer);
  let isReady = true;
  let isBusy = false;
  let wasUnanswered = false;
  let unread = 0;
  let edits = 0;
  /** @type {Element | undefined} */
  let busyNote;

  function drawButtons() {
    setMessage(confirm, isBusy ? "Working…" : doubts.areRaised() ? `${action()} anyway` : action());
    confirm.disabled = !isReady || (doubts.areRaised() && !doubts.areOverruled());
    // Unlike `disabled`, this keeps the keyboard's focus.
    confirm.setAttribute("aria-disabled", String(isBusy || unread > 0));
    form.setAttribute("aria-busy", String(isBusy));
    // A write that has been sent cannot be called back.
    setMessage(cancel, isBusy ? "Close" : "Cancel");
  }

  function allowTimeToRead() {
    unread++;
    drawButtons();
    setTimeout(() => {
      unread--;
      dialog.classList.remove("opening");
      drawButtons();
    }, UNREAD_MS);
  }

  function oninput() {
    edits++;
    doubts.show([]);
  }

  /** @param {unknown} error @param {boolean} wasEdited */
  function showFailure(error, wasEdited) {
    if (!dialog.open) return failureToast(`${title}: ${explainWrite(error, "Check before you repeat it.")}`);
    const raised = doubtsIn(error);
    if (raised.length === 0) alert.textContent = explainWrite(error, `${action()} again to find out; that is safe.`);
    // Overruling doubts about an earlier text would force one that nobody has judged.
    else if (wasEdited) alert.textContent = "Nothing was written, and the form has changed. Try again.";
    else doubts.show(raised);
    // Away from the button, where another Enter would submit again.
    (alert.textContent ? alert : doubts.element).focus();
  }

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy || unread > 0) return;
    isBusy = true;
    alert.textContent = "";
    drawButtons();
    const editsBefore = edits;
    try {
      toast(await submit({ force: doubts.areOverruled(), wasUnanswered }));
      if (dialog.open) onDone?.();
      dialog.close();
    } catch (error) {
      wasUnanswered ||= error instanceof NoAnswer;
      showFailure(error, edits !== editsBefore);
    }
    isBusy = false;
    busyNote?.remove();
    drawButtons();
  }

  function onclose() {
    if (isBusy) busyNote = lastingToast(`${title}: still waiting for the server…`);
    dialog.remove();
    restoreFocus();
  }

  allowTimeToRead();
  dialog.append(form);
  document.body.append(dialog);
  dialog.showModal();
  // Not before, or it could get the first focus.
  alert.tabIndex = -1;
  return {
    form,
    alert,

    /** @param {boolean} ready Whether there is a write to submit. @param {string[]} known Doubts about it. */
    setReady(ready, known = []) {
      isReady = ready;
      doubts.show(known);
      if (ready) allowTimeToRead();
    },
  };
}

export const isDialogOpen = () => document.querySelector("dialog[open]") !== null;

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}
