// Calls to the server. Every URL is relative, so the dashboard works behind a path prefix.

import { heldToken, tokenEvents } from "./token.js";

/** @import { Balance, Change, Diff, History, LookupDetails, PointsExport, Ring, RingSummary } from "./types.js" */

/** A refusal by the server. */
export class Problem extends Error {
  /** @param {string} code @param {string} detail */
  constructor(code, detail) {
    super(detail);
    this.code = code;
  }
}

/** @param {unknown} error @param {string} code */
export const isProblem = (error, code) => error instanceof Problem && error.code === code;

/** What to tell the user about a failed call. @param {unknown} error */
export function explain(error) {
  const detail = error instanceof Error ? error.message : String(error);
  if (!isProblem(error, "forbidden")) return detail.replace(/^[a-z]/, (first) => first.toUpperCase());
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
  throw new Problem(problem.code, problem.detail ?? `The server answered ${response.status}.`);
}

/** @param {Parameters<typeof request>} call */
const json = async (...call) => (await request(...call)).json();

/** A proxy that compresses may weaken an ETag, and a weak one never matches. @param {Response} response */
const etagOf = (response) => response.headers.get("ETag")?.replace(/^W\//, "") ?? "";

/** @returns {Promise<RingSummary[]>} */
export const listRings = async () => (await json("v1/rings")).rings;

/** The calls about one ring. @param {string} name */
export function ringApi(name) {
  const path = `v1/rings/${encodeURIComponent(name)}`;
  /** @param {string} route @param {Record<string, string | number>} query @param {AbortSignal} [signal] */
  const get = (route, query, signal) => {
    const pairs = Object.entries(query).map(([key, value]) => [key, String(value)]);
    return json(`${path}/${route}?${new URLSearchParams(pairs)}`, { signal });
  };

  return {
    /** @param {object} definition */
    create: (definition) => json(path, { method: "PUT", body: definition, headers: { "If-None-Match": "*" } }),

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

    /** @param {Change} change @param {string} etag @returns {Promise<{diff: Diff, etag: string}>} */
    async preview(change, etag) {
      const response = await request(`${path}/preview`, {
        method: "POST",
        body: change,
        headers: { "If-Match": etag },
      });
      return { diff: await response.json(), etag: etagOf(response) };
    },

    /** @param {Change} change @param {string} etag @returns {Promise<{version: number}>} */
    apply(change, etag) {
      const [method, route] = "version" in change ? ["POST", "rollback"] : ["PATCH", "nodes"];
      return json(`${path}/${route}`, { method, body: change, headers: { "If-Match": etag } });
    },
  };
}

/** @typedef {ReturnType<typeof ringApi>} RingApi */
