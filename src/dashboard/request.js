// One exchange with the server, and what can go wrong with it. URLs are relative, to work behind a path prefix.

import { sentence } from "./format.js";
import { heldToken, tokenEvents } from "./token.js";

/** Frees the connection of a server that will never answer. */
const GIVE_UP_MS = 30_000;
/** Each is lost only to a write that lands within a few round trips. */
export const ATTEMPTS = 8;

/** A refusal by the server. */
export class Problem extends Error {
  /** @param {string} cause @param {{status: number, code?: string, doubts?: string[]}} problem */
  constructor(cause, { status, code, doubts = [] }) {
    super(cause);
    this.status = status;
    this.code = code;
    this.doubts = doubts;
  }
}

/** A failure that leaves open whether the server acted. */
export class NoAnswer extends Error {}

/** @param {unknown} error @param {string} code */
export const isProblem = (error, code) => error instanceof Problem && error.code === code;

/** Whether asking again would get the same refusal. @param {unknown} error */
export const isFinal = (error) => error instanceof Problem && error.status < 500 && error.status !== 429;

/** For `catch`: turns one kind of refusal into no result. @param {string} code */
export const ignoring = (code) => (/** @type {unknown} */ error) => {
  if (!isProblem(error, code)) throw error;
  return undefined;
};

/**
 * Repeats work that reads a ring and then acts on that version, for as long as other writes land in between.
 * @template T
 * @param {() => Promise<T>} work
 */
export async function whileRacing(work) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (!isProblem(error, "precondition_failed") || attempt === ATTEMPTS) throw error;
    }
  }
}

/** The doubts that held a write back, if that is why it failed. @param {unknown} error */
export function doubtsIn(error) {
  if (!(error instanceof Problem)) return [];
  // Force lifts this refusal too, and its cause says what may be lost.
  if (error.code === "holder_out") return [error.message];
  return error.code === "confirmation_required" ? error.doubts : [];
}

/** What to tell the user about a failed call. @param {unknown} error */
export function explain(error) {
  const detail = error instanceof Error ? error.message : String(error);
  return isProblem(error, "forbidden") ? `Your token is not allowed to do this: ${detail}.` : sentence(detail);
}

/** @param {Response} response @param {string} text */
function failureOf(response, text) {
  const isOurs = response.headers.get("Content-Type")?.includes("problem+json");
  const problem = isOurs ? JSON.parse(text) : {};
  // A `detail` may end in advice for those who call the API themselves.
  const cause = problem.cause ?? problem.detail ?? `The server answered ${response.status}.`;
  const isOpen = isOurs ? problem.may_have_applied : response.status >= 500;
  return isOpen ? new NoAnswer(cause) : new Problem(cause, { ...problem, status: response.status });
}

/**
 * @param {string} path
 * @param {{method?: string, body?: unknown, headers?: Record<string, string>, signal?: AbortSignal}} options
 * @returns {Promise<{body: any, etag: string, staleSeconds: number}>} A 204 or a 304 has no body.
 */
export async function request(path, { method, body, headers, signal } = {}) {
  const token = heldToken();
  const timeout = AbortSignal.timeout(GIVE_UP_MS);
  const noAnswer = (/** @type {unknown} */ cause) => {
    throw new NoAnswer(timeout.aborted ? "The server did not answer." : "The server cannot be reached.", { cause });
  };
  const response = await fetch(path, {
    method,
    signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    body: JSON.stringify(body),
    cache: "no-store",
    headers: { ...headers, ...(token && { Authorization: `Bearer ${token}` }) },
  }).catch(noAnswer);
  const text = await response.text().catch(noAnswer);
  if (response.status === 401 && token === heldToken()) tokenEvents.dispatchEvent(new Event("refused"));
  if (response.status >= 400) throw failureOf(response, text);
  return {
    body: text ? JSON.parse(text) : undefined,
    // A proxy that compresses may weaken an ETag, and a weak one never matches.
    etag: response.headers.get("ETag")?.replace(/^W\//, "") ?? "",
    staleSeconds: Number(response.headers.get("Ringway-Staleness")),
  };
}
