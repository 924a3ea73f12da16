// The routes that the dashboard calls.

import { pollNow } from "./poll.js";
import { ignoring, Problem, request } from "./request.js";

/** @import { Access, Algorithm, Balance, Change, DeletedRing, Diff, FollowerList } from "./types.js" */
/** @import { Handoff, History, LookupDetails, Phase, PointsExport, Ring, RingSummary } from "./types.js" */
/** @typedef {Record<string, string | number | boolean | undefined>} Query What is undefined or false is left out. */

/** @param {Parameters<typeof request>} call */
const json = async (...call) => (await request(...call)).body;

/** @param {string} path @param {Query} query */
function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== false);
  return given.length > 0 ? `${path}?${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}` : path;
}

/** @returns {Promise<Access>} */
export const readAccess = () => json("v1/token");

/** @returns {Promise<RingSummary[]>} */
export const listRings = async () => (await json("v1/rings")).rings;

/** The last of each name, newest first. */
export async function listDeletedRings() {
  /** @type {{deleted: DeletedRing[]}} */
  const { deleted } = await json("v1/rings?deleted=true");
  const last = new Map(deleted.sort((a, b) => a.version - b.version).map((ring) => [ring.name, ring]));
  return [...last.values()].sort((a, b) => b.at.localeCompare(a.at));
}

/** The default is first. @returns {Promise<Algorithm[]>} */
export const listAlgorithms = async () => (await json("v1/algorithms")).algorithms;

/**
 * The write that a preview stands for.
 * @param {Change} change @param {number} [settleSeconds] For a handoff. @returns {[string, string, object]}
 */
function writeOf(change, settleSeconds) {
  if (settleSeconds !== undefined) return ["POST", "/handoff", { ...change, settle_seconds: settleSeconds }];
  if ("ring" in change) return ["PUT", "", change.ring];
  if ("version" in change) return ["POST", "/rollback", change];
  if ("patch" in change) return ["PATCH", `/nodes/${encodeURIComponent(change.patch.id)}`, change.patch];
  return ["PATCH", "/nodes", change];
}

/** The calls about one ring. @param {string} name */
export function ringApi(name) {
  const path = `v1/rings/${encodeURIComponent(name)}`;

  /** @param {string} route @param {Query} query @param {AbortSignal} [signal] */
  const get = (route, query = {}, signal) => json(withQuery(`${path}/${route}`, query), { signal });

  /** @param {string} method @param {string} route @param {object} [body] @param {Record<string, string>} [headers] */
  const write = (method, route, body, headers) => json(path + route, { method, body, headers }).finally(pollNow);

  /**
   * @param {Change} change @param {string} [etag] @param {boolean} [handoff] As a handoff would make it.
   * @returns {Promise<{diff: Diff, etag: string}>}
   */
  async function preview(change, etag, handoff) {
    /** @type {Record<string, string>} */
    const headers = etag ? { "If-Match": etag } : {};
    const answer = await request(withQuery(`${path}/preview`, { handoff }), { method: "POST", body: change, headers });
    return { diff: answer.body, etag: answer.etag };
  }

  return {
    name,
    preview,

    /**
     * @param {{version?: number, held?: string, signal?: AbortSignal}} options
     * @returns {Promise<{ring?: Ring, etag: string, staleSeconds: number}>} No ring if its ETag is still `held`.
     */
    async read({ version, held, signal } = {}) {
      /** @type {Record<string, string>} */
      const headers = held ? { "If-None-Match": held } : {};
      const { body: ring, ...rest } = await request(withQuery(path, { version }), { headers, signal });
      return { ring, ...rest };
    },

    /**
     * @param {number} version @param {AbortSignal} signal
     * @returns {Promise<PointsExport | undefined>} Nothing if the ring is not a circle.
     */
    points: (version, signal) => get("points", { version }, signal).catch(ignoring("invalid_input")),

    /** @param {number} version @param {AbortSignal} signal @returns {Promise<Balance>} */
    balance: (version, signal) => get("balance", { version }, signal),

    /**
     * @param {string[]} keys @param {number} version @param {AbortSignal} signal
     * @returns {Promise<string[]>}
     */
    owners: async (keys, version, signal) =>
      (await json(withQuery(`${path}/lookup`, { version }), { method: "POST", body: { keys }, signal })).nodes,

    /**
     * @param {string} key @param {number} n @param {number} version @param {AbortSignal} signal
     * @returns {Promise<LookupDetails>}
     */
    lookUp: async (key, n, version, signal) =>
      (await get("lookup-list", { key, n, version, detail: true }, signal)).details,

    /** @param {number} limit @param {boolean} operators @returns {Promise<History>} */
    history: (limit, operators) => get("history", { limit, operators }),

    /** @param {number} from @param {number} to @returns {Promise<Diff>} */
    diff: (from, to) => get("diff", { from, to }),

    /** @returns {Promise<FollowerList>} */
    followers: () => get("followers"),

    /** @returns {Promise<{handoff?: Handoff, etag: string}>} */
    async handoff() {
      const answer = await request(`${path}/handoff`).catch(ignoring("no_handoff"));
      return { handoff: answer?.body, etag: answer?.etag ?? "" };
    },

    /** The last ring of this name to be deleted, if it is still kept. */
    lastDeleted: async () => (await listDeletedRings()).find((ring) => ring.name === name),

    /** Whether the ring has this change already, as it has if the answer to it was lost. @param {Change} change */
    has: (change) =>
      preview(change).then(
        ({ diff }) => !diff.changed,
        (error) => (error instanceof Problem ? false : Promise.reject(error)),
      ),

    /**
     * @param {Change} change
     * @param {string} etag Of the ring that the write is meant for. Empty if there must be none.
     * @param {{force: boolean, remap?: boolean, settleSeconds?: number}} flags
     * @returns {Promise<{version: number}>}
     */
    apply(change, etag, { force, remap, settleSeconds }) {
      const [method, route, body] = writeOf(change, settleSeconds);
      const query = { force, remap: "ring" in change && remap };
      return write(method, withQuery(route, query), body, etag ? { "If-Match": etag } : { "If-None-Match": "*" });
    },

    /** @param {"advance" | "back"} direction @param {Phase} from @param {string} etag @param {boolean} force */
    step: (direction, from, etag, force) =>
      write("POST", withQuery(`/handoff/${direction}`, { force }), { from }, { "If-Match": etag }),

    /** @param {string} id */
    forget: (id) => write("DELETE", `/followers/${encodeURIComponent(id)}`).catch(ignoring("follower_not_found")),

    /** @param {string} etag @returns {Promise<Ring>} */
    confirm: (etag) => write("POST", "/confirm", undefined, { "If-Match": etag }),

    /** @param {string} etag @param {boolean} force */
    delete: (etag, force) => write("DELETE", withQuery("", { force }), undefined, { "If-Match": etag }),
  };
}

/** @typedef {ReturnType<typeof ringApi>} RingApi */
