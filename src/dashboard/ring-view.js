// The page of one ring: puts its parts together and feeds them each version.

import { hasStore, mayWrite } from "./access.js";
import { ringApi } from "./api.js";
import { createCircle } from "./circle.js";
import { createConfirmation } from "./confirmation.js";
import { html, setMessage } from "./dom.js";
import { createFollowers } from "./followers.js";
import { number } from "./format.js";
import { createHandoff } from "./handoff.js";
import { createHistory } from "./history.js";
import { createKeyFinder } from "./key-finder.js";
import { followRing } from "./live-ring.js";
import { membersOf } from "./members.js";
import { createMosaic } from "./mosaic.js";
import { nodeActions } from "./node-actions.js";
import { createNodeTable } from "./node-table.js";
import { createPalette } from "./palette.js";
import { explain, isFinal } from "./request.js";
import { createRevival } from "./revival.js";
import { openDeleteRing, openRingSettings } from "./ring-actions.js";
import { createRingHead } from "./ring-head.js";
import { ringLink } from "./route.js";
import { button } from "./widgets.js";

/** @import { Snapshot } from "./types.js" */

/** @param {string} name @param {number} version */
function pastNotice(name, version) {
  const back = html("a", { href: ringLink(name) }, "Back to the present");
  return html("p", { class: "notice" }, `This is the ring as it was at version ${version}. `, back);
}

/**
 * @param {string} name @param {number | undefined} version A past one, which can only be looked at.
 * @param {() => void} onChange @param {AbortSignal} stop
 */
export function ringView(name, version, onChange, stop) {
  const api = ringApi(name);
  const isPresent = version === undefined;
  const isEditable = isPresent && mayWrite();
  const { assign, hueOf } = createPalette();
  /** @type {Snapshot | undefined} */
  let shown;

  const ringActions = [
    button("Settings", () => shown && openRingSettings(api, hueOf, shown), { class: "quiet" }),
    button("Delete ring", () => shown && openDeleteRing(api, shown), { class: "quiet" }),
  ];
  const head = createRingHead(name, isEditable ? ringActions : []);
  const [circle, mosaic] = [createCircle(hueOf), createMosaic(hueOf)];
  const pick = (/** @type {string | undefined} */ id) => (shown?.points ? circle : mosaic).pick(id);
  const finder = createKeyFinder(api, hueOf, circle.showWalk);
  const table = createNodeTable(isEditable ? nodeActions(api, hueOf) : undefined, hueOf, pick);
  const confirmation = isPresent ? createConfirmation(api) : undefined;
  const handoff = isPresent && hasStore() ? createHandoff(api, stop) : undefined;
  const followers = isPresent && hasStore() ? createFollowers(api, stop) : undefined;
  const history = hasStore() ? createHistory(api, hueOf, version) : undefined;
  const revival = hasStore() ? createRevival(api, hueOf) : undefined;

  const absence = html("p", { class: "card empty", role: "status" }, "Loading…");
  const overview = html("div", { class: "card overview" }, circle.element, mosaic.element, finder.element);
  const notice = isPresent ? confirmation?.element : pastNotice(name, version);
  const cards = [handoff?.element, overview, table.element, followers?.element, history?.element];
  const content = html("div", { class: "stack", hidden: true }, notice, ...cards);

  /** @param {string} status @param {string} cause */
  function warn(status, cause) {
    head.setStatus(status, "expired", shown && `${cause} What you see may be out of date.`);
    if (!shown) setMessage(absence, cause);
  }

  /** @type {import("./live-ring.js").Listener} */
  const listener = {
    snapshot(snapshot) {
      shown = snapshot;
      assign(membersOf(snapshot.ring).map((node) => node.id));
      absence.hidden = true;
      content.hidden = false;
      for (const part of [head, confirmation, circle, mosaic, finder, table, handoff, followers, history])
        part?.show(snapshot);
      revival?.withdraw();
      onChange();
    },
    confirmed(staleSeconds) {
      if (!isPresent) head.setStatus("Past version", "");
      else if (!staleSeconds) head.setStatus("Live", "up");
      else warn("Stale", `The server has not been able to confirm its copy for ${number(staleSeconds)} s.`);
    },
    missing() {
      if (shown) onChange();
      shown = undefined;
      content.hidden = true;
      for (const part of [head, handoff, followers]) part?.show(undefined);
      head.setStatus("Waiting", "");
      setMessage(absence, "This ring was deleted, or never existed. It will appear here if it is created.");
      revival?.offer();
    },
    slow: () => warn("No answer", "The server is not answering."),
    failed: (error) => warn(isFinal(error) ? "Unavailable" : "Reconnecting", explain(error).replace(/\.?$/, ".")),
  };
  followRing(api, version, listener, stop);

  return html("div", { class: "stack" }, ...head.elements, absence, revival?.element, content);
}
