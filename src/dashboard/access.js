// What the user may do here, so that nothing is offered that the server would refuse.

import { readAccess } from "./api.js";

/** @type {import("./types.js").Access | undefined} */
let access;

/** A token's role can change while the page is open. */
export const learnAccess = async () => void (access = await readAccess());

export const forgetAccess = () => void (access = undefined);

/** A follower has only each ring's present version: no history, followers or handoff status. */
export const hasStore = () => access?.follower === false;

export const mayWrite = () => hasStore() && access?.role === "write";

/** Empty if nothing stands in the way of changes. */
export function whyReadOnly() {
  if (!access || mayWrite()) return "";
  if (access.follower) return "Read only: this server is a follower. Make changes on a server that it follows.";
  return `Read only: your token “${access.name}” has the role ${access.role}. Changes here need a write token.`;
}
