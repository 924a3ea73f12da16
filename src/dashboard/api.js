// Calls to the server. Every URL is relative, so the dashboard works behind a path prefix.

import { sentence } from "./format.js";
import { heldToken, tokenEvents } from "./token.js";

/** @import { Algorithm, Balance, Change, DeletedRing, Diff, History } from "./types.js" */
/** @import { LookupDetails, PointsExport, Ring, RingSummary } from "./types.js" */

/** A refusal by the server. */
export class Problem extends Error {
  /** @param {string} code @param {string} detail @param {string[]} doubts */
  constructor(code, detail, doubts = []) {
    super(detail);
    this.code = code;
    this.doubts = doubts;
  }
}

/** @param {unknown} error @param {string} code */
export const isProblem = (error, code) => error instanceof Problem && error.code === code;

/** The doubts that held a write back, if that is why it failed. @param {unknown} error */
export const doubtsIn = (error) =>
  error instanceof Problem && error.code === "confirmation_required" ? error.doubts : [];

/** What to tell the user about a failed call. @param {unknown} error */
export function explain(error) {
  const detail = error instanceof Error ? error.message : String(error);
  if (!isProblem(error, "forbidden")) return sentence(detail);
  return `Your token is not allowed to do this: ${detail}. Sign out to enter another one.`;
}

/**
 * @param {string} path
 * @param {{method?: string, body?: unknown, headers?: Record<string, string>, signal?: AbortSignal}} options
 */
async function request(path, { method, body, headers, signal } = {}) {
  const token = heldToken();
  const response = await fetch(path, {
    method,
    signal,
    body: JSON.stringify(body),
    cache: "no-store",
    headers: { ...headers, ...(token && { Authorization: `Bearer ${token}` }) },
  }).catch((cause) => {
    throw new Error("The server cannot be reached.", { cause });
  });
  if (response.ok) return response;
  if (response.status === 401 && token === heldToken()) tokenEvents.dispatchEvent(new Event("refused"));
  // A proxy's error page is not JSON.
  const problem = await response.json().catch(() => ({}));
  throw new Problem(problem.code, problem.detail ?? `The server answered ${response.status}.`, problem.doubts);
}

/** @param {Parameters<typeof request>} call */
const json = async (...call) => (await request(...call)).json();

/** A proxy that compresses may weaken an ETag, and a weak one never matches. @param {Response} response */
const etagOf = (response) => response.headers.get("ETag")?.replace(/^W\//, "") ?? "";

/** @returns {Promise<RingSummary[]>} */
export const listRings = async () => (await json("v1/rings")).rings;

/** The default is first. @returns {Promise<Algorithm[]>} */
export const listAlgorithms = async () => (await json("v1/algorithms")).algorithms;

/** The write that a preview stands for. @param {Change} change @returns {[string, string, object]} */
function writeOf(change) {
  if ("version" in change) return ["POST", "/rollback", change];
  if ("patch" in change) return ["PATCH", `/nodes/${encodeURIComponent(change.patch.id)}`, change.patch];
  return ["PATCH", "/nodes", change];
}

/** The calls about one ring. @param {string} name */
export function ringApi(name) {
  const path = `v1/rings/${encodeURIComponent(name)}`;
  /** @param {string} route @param {Record<string, string | number>} query @param {AbortSignal} [signal] */
  const get = (route, query, signal) => {
    const pairs = Object.entries(query).map(([key, value]) => [key, String(value)]);
    return json(`${path}/${route}?${new URLSearchParams(pairs)}`, { signal });
  };

  /**
   * @param {string} method @param {string} route @param {object} body
   * @param {string} etag Of the ring that the write is meant for. Empty if there must be none.
   * @param {boolean} force
   */
  const write = (method, route, body, etag, force) =>
    json(`${path}${route}${force ? "?force=true" : ""}`, {
      method,
      body,
      headers: etag ? { "If-Match": etag } : { "If-None-Match": "*" },
    });

  return {
    /** @param {object} definition @param {boolean} force */
    create: (definition, force) => write("PUT", "", definition, "", force),

    /** @returns {Promise<{ring: Ring, etag: string}>} */
    async read() {
      const response = await request(path);
      return { ring: await response.json(), etag: etagOf(response) };
    },

    /** @param {AbortSignal} signal */
    watch: (signal) => request(`${path}/watch`, { signal }),

    /** @param {number} version @param {AbortSignal} signal @returns {Promise<PointsExport>} */
    points: (version, signal) => get("points", { version }, signal),

    /** @param {number} version @param {AbortSignal} signal @returns {Promise<Balance>} */
    balance: (version, signal) => get("balance", { version }, signal),

    /** @param {string} key @param {number} n @param {number} version @returns {Promise<LookupDetails>} */
    lookUp: async (key, n, version) => (await get("lookup-list", { key, n, version, detail: "true" })).details,

    /** @param {number} limit @returns {Promise<History>} */
    history: (limit) => get("history", { limit }),

    /** @param {number} from @param {number} to @returns {Promise<Diff>} */
    diff: (from, to) => get("diff", { from, to }),

    /** The last ring of this name to be deleted, if it is still kept. */
    async lastDeleted() {
      /** @type {{deleted: DeletedRing[]}} */
      const { deleted } = await json("v1/rings?deleted=true");
      return deleted
        .filter((ring) => ring.name === name)
        .sort((a, b) => a.version - b.version)
        .at(-1);
    },

    /** @param {Change} change @param {string} [etag] @returns {Promise<{diff: Diff, etag: string}>} */
    async preview(change, etag) {
      const response = await request(`${path}/preview`, {
        method: "POST",
        body: change,
        headers: etag ? { "If-Match": etag } : {},
      });
      return { diff: await response.json(), etag: etagOf(response) };
    },

    /** @param {Change} change @param {string} etag @param {boolean} force @returns {Promise<{version: number}>} */
    apply: (change, etag, force) => write(...writeOf(change), etag, force),
  };
}

/** @typedef {ReturnType<typeof ringApi>} RingApi */
