// What a server without rings shows.

import { mayWrite } from "./access.js";
import { createRing, openCreateRing } from "./create-ring.js";
import { createDeletedList } from "./deleted-list.js";
import { html } from "./dom.js";
import { explain } from "./request.js";
import { ringLink } from "./route.js";
import { alertBox, button } from "./widgets.js";

const SAMPLE = {
  mode: "cache",
  // Far fewer than the default, so that single arcs and the walk across them can be seen.
  points: 12,
  copies: 3,
  // The zones weigh the same, or the copies would be uneven.
  nodes: [
    { id: "redis-a", address: "10.0.1.10:6379", zone: "eu-1a" },
    { id: "redis-b", address: "10.0.2.10:6379", zone: "eu-1b", weight: 2, meta: { size: "large" } },
    { id: "redis-c", address: "10.0.3.10:6379", zone: "eu-1c", weight: 2 },
    { id: "redis-d", address: "10.0.1.11:6379", zone: "eu-1a" },
  ],
};

export function welcomeView() {
  const alert = alertBox();
  const createSample = () =>
    createRing("sample", SAMPLE).then(
      () => (location.hash = ringLink("sample")),
      (error) => (alert.textContent = explain(error)),
    );
  const choices = [
    button("Create a sample ring", createSample, { class: "primary" }),
    button("Create your own", openCreateRing),
  ];
  const deleted = createDeletedList();
  deleted.showBeside([]);
  return html(
    "div",
    { class: "card intro" },
    html("img", { src: "assets/icon.svg", alt: "", width: 88, height: 88 }),
    html("h1", {}, "Which node holds this key?"),
    html(
      "p",
      { class: "muted" },
      "A ring shares keys out among your nodes and gives every client the same answer. " +
        "When a node joins or leaves, most keys stay where they are.",
    ),
    mayWrite() ? html("div", { class: "choices" }, ...choices) : html("p", {}, "There is no ring for you to see yet."),
    alert,
    deleted.element,
  );
}
