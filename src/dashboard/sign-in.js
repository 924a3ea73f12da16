import { html } from "./dom.js";
import { alertBox, field, input } from "./widgets.js";

/** @param {boolean} wasRefused @param {(token: string) => void} onToken */
export function signInView(wasRefused, onToken) {
  // A header can carry nothing else.
  const token = input({ type: "password", required: true, pattern: "[ -~]+", title: "A token is plain ASCII text." });
  const alert = alertBox();
  if (wasRefused) alert.textContent = "The server does not accept that token.";

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    onToken(token.value.trim());
  }

  return html(
    "form",
    { class: "card intro", onsubmit },
    html("h1", {}, "This server needs a token"),
    html(
      "p",
      { class: "muted" },
      "A read token lets you look, and an admin token lets you make changes. It is kept until you close this tab.",
    ),
    field("Token", token),
    alert,
    html("button", { class: "primary" }, "Sign in"),
  );
}
