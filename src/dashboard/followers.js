// Who answers from a copy of the ring, and from which version.

import { mayWrite } from "./access.js";
import { openDialog } from "./dialog.js";
import { drawerOf, html, setMessage } from "./dom.js";
import { listed, number } from "./format.js";
import { poll } from "./poll.js";
import { explain } from "./request.js";
import { latestOnly } from "./timing.js";
import { alertBox, button, card } from "./widgets.js";

/** @import { RingApi } from "./api.js" */
/** @import { Follower, FollowerList, Ring, Snapshot } from "./types.js" */

const PAUSE_MS = 3000;
const PAGE_SIZE = 8;
/** A missed report. Forgetting one that still reports would not last. */
const SILENT_SECONDS = 8;
/** Followers report a new version within this time. */
const REPORTING_MS = 500;

/** @param {RingApi} api @param {string} id */
function openForget(api, id) {
  const caution = "Only do this if it is dead. A handoff will no longer wait for it, and it may then miss writes.";
  openDialog({
    title: `Forget ${id}`,
    action: () => "Forget",
    content: [html("p", { class: "notice" }, caution)],
    submit: () => api.forget(id).then(() => `Forgot ${id}`),
  });
}

/** @param {RingApi} api @param {Follower} follower @param {number} present The ring's version. */
function drawFollower(api, { id, kind, version, silent_seconds }, present) {
  const [isBehind, isSilent] = [version < present, silent_seconds >= SILENT_SECONDS];
  const label = `Forget ${id}`;
  const forget = button("Forget", () => openForget(api, id), {
    class: "quiet",
    "aria-label": label,
    "data-focus": label,
  });
  return html(
    "li",
    {},
    html("span", {}, html("bdi", {}, id), " ", html("span", { class: "muted" }, kind)),
    isSilent && html("span", { class: "tag down" }, `silent for ${number(silent_seconds)} s`),
    html("span", { class: `tag ${isBehind ? "expired" : "up"}` }, `v${version}${isBehind ? ", behind" : ""}`),
    isSilent && mayWrite() && forget,
  );
}

/** @param {RingApi} api @param {AbortSignal} stop */
export function createFollowers(api, stop) {
  const summary = html("span", { class: "muted" });
  const unsettled = html("p", { class: "notice", hidden: true });
  const list = html("ul", { class: "followers" });
  const drawList = drawerOf(list);
  const alert = alertBox();
  const more = button("Show more", () => {
    shown += 4 * PAGE_SIZE;
    load();
  });
  const footer = html("footer", { hidden: true }, more);
  const ifLatest = latestOnly();
  let shown = PAGE_SIZE;
  /** @type {Ring | undefined} */
  let ring;

  /** @param {FollowerList} answer */
  function draw({ followers, version, phase }) {
    // A handoff's own card names those that it waits for.
    const awaited = ring?.handoff ? "" : listed(phase?.waiting_for ?? []);
    setMessage(unsettled, awaited && `The data is not safe yet: ${awaited} may still treat the ring as a cache.`);
    const current = followers.filter((follower) => follower.version >= version).length;
    const tally = `${number(current)} of ${number(followers.length)} at version ${version}`;
    setMessage(summary, followers.length > 0 ? tally : "None has reported yet");
    const silence = (/** @type {Follower} */ { silent_seconds }) => (silent_seconds >= SILENT_SECONDS ? 1 : 0);
    const worst = followers.toSorted((a, b) => a.version - b.version || silence(b) - silence(a)).slice(0, shown);
    const rows = worst.map((follower) => drawFollower(api, follower, version));
    drawList(
      rows.map((row) => row.textContent),
      () => rows,
    );
    footer.hidden = followers.length <= shown;
    alert.textContent = "";
  }

  const load = async () => ring && ifLatest(api.followers(), draw, (error) => (alert.textContent = explain(error)));
  poll(PAUSE_MS, stop, load);
  return {
    element: card("Followers", [summary], unsettled, list, alert, footer),

    /** @param {Snapshot} [snapshot] */
    show(snapshot) {
      ring = snapshot?.ring;
      setTimeout(load, REPORTING_MS);
    },
  };
}
