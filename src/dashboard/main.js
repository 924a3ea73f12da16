// Decides what is on show: a ring, the welcome, or the request for a token.

import { explain, listRings } from "./api.js";
import { closeDialogs } from "./dialog.js";
import { byId, fill, html } from "./dom.js";
import { createRingList } from "./ring-list.js";
import { ringView } from "./ring-view.js";
import { ringLink, routedRing } from "./route.js";
import { signInView } from "./sign-in.js";
import { latestOnly } from "./timing.js";
import { forgetToken, heldToken, holdToken, tokenEvents } from "./token.js";
import { welcomeView } from "./welcome.js";

/** One ring can be watched, but the list of them cannot. */
const LIST_POLL_MS = 5000;

const view = byId("view");
const signOut = byId("sign-out");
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
  if (hadFocus) view.focus({ preventScroll: true });
}

function showRoutedRing() {
  const name = routedRing();
  document.title = name ? `${name} · ringway` : "ringway";
  if (name) show(`ring ${name}`, (stop) => ringView(name, refreshRings, stop));
}

function refreshRings() {
  ifLatest(
    listRings(),
    (rings) => {
      signOut.hidden = !heldToken();
      if (!routedRing() && rings.length > 0) history.replaceState(null, "", ringLink(rings[0].name));
      if (!routedRing()) show("welcome", welcomeView);
      showRoutedRing();
      showRings(rings);
      nav.hidden = !routedRing();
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
  signOut.hidden = nav.hidden = true;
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
addEventListener("hashchange", () => {
  if (shown.id !== "sign-in") showRoutedRing();
  refreshRings();
});
setInterval(() => document.hidden || shown.id === "sign-in" || refreshRings(), LIST_POLL_MS);
refreshRings();
