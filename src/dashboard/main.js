// Decides what is on show: a ring, the welcome, or the request for a token.

import { forgetAccess, learnAccess, mayWrite, whyReadOnly } from "./access.js";
import { listRings } from "./api.js";
import { closeDialogs, isDialogOpen } from "./dialog.js";
import { byId, fill, html, setMessage } from "./dom.js";
import { poll } from "./poll.js";
import { explain } from "./request.js";
import { createRingList } from "./ring-list.js";
import { ringView } from "./ring-view.js";
import { ringLink, routed } from "./route.js";
import { signInView } from "./sign-in.js";
import { latestOnly } from "./timing.js";
import { forgetToken, heldToken, holdToken, tokenEvents } from "./token.js";
import { welcomeView } from "./welcome.js";

const LIST_PAUSE_MS = 5000;

const view = byId("view");
const signOut = byId("sign-out");
const readOnly = byId("read-only");
const nav = byId("rings");
const showRings = createRingList(nav);
const ifLatest = latestOnly();
let shown = { id: "", stop: new AbortController() };

/** @param {string} id Nothing happens if this view is on show already. @param {(stop: AbortSignal) => Node} make */
function show(id, make) {
  if (id === shown.id) return;
  const hadFocus = view.contains(document.activeElement);
  shown.stop.abort();
  shown = { id, stop: new AbortController() };
  closeDialogs();
  fill(view, make(shown.stop.signal));
  scrollTo(0, 0);
  if (hadFocus) view.focus({ preventScroll: true });
}

function showRoutedRing() {
  const { name, version } = routed();
  document.title = name ? `${name} · ringway` : "ringway";
  if (name) show(`${ringLink(name, version)} ${mayWrite()}`, (stop) => ringView(name, version, refreshRings, stop));
}

function refreshRings() {
  return ifLatest(
    learnAccess().then(listRings),
    (rings) => {
      signOut.hidden = !heldToken();
      setMessage(readOnly, whyReadOnly());
      // Only the user may leave a form.
      if (!routed().name && rings.length > 0 && !isDialogOpen())
        history.replaceState(null, "", ringLink(rings[0].name));
      if (!routed().name) show("welcome", welcomeView);
      showRoutedRing();
      showRings(rings);
      nav.hidden = !routed().name;
    },
    (error) => {
      // A ring's view reports its own connection, and a refused token has its own view.
      if (shown.id === "") fill(view, html("p", { class: "card empty", role: "alert" }, explain(error)));
    },
  );
}

/** @param {boolean} wasRefused */
function askForToken(wasRefused) {
  forgetToken();
  forgetAccess();
  signOut.hidden = nav.hidden = readOnly.hidden = true;
  show("sign-in", () =>
    signInView(wasRefused, (token) => {
      holdToken(token);
      show("", () => html("p", { class: "card empty" }, "Signing in…"));
      refreshRings();
    }),
  );
  view.querySelector("input")?.focus();
}

tokenEvents.addEventListener("refused", () => askForToken(heldToken() !== null));
signOut.addEventListener("click", () => {
  forgetToken();
  location.reload();
});
byId("skip").addEventListener("click", (event) => {
  // Following the link would replace the route.
  event.preventDefault();
  view.focus();
});
addEventListener("hashchange", () => {
  // Until the token's role is known, there is no telling what a ring's view should offer.
  if (shown.id !== "sign-in" && shown.id !== "") showRoutedRing();
  refreshRings();
});
poll(LIST_PAUSE_MS, new AbortController().signal, async () => shown.id === "sign-in" || refreshRings());
