"use strict";

class RingwayError extends Error {
  /** @param {string} message @param {string} code */
  constructor(message, code) {
    super(message);
    this.name = new.target.name;
    this.code = code;
  }
}
class UnknownRingError extends RingwayError {}
class TokenRefusedError extends RingwayError {}
class NoNodesError extends RingwayError {}
class UnavailableError extends RingwayError {}
class LeaseLapsedError extends RingwayError {}
class ModeRequiredError extends RingwayError {}
class RingUnconfirmedError extends RingwayError {}
class HandoffRequiredError extends RingwayError {}
class ClosedError extends RingwayError {}

/** @type {Record<string, [typeof RingwayError, string]>} */
const BY_KIND = {
  unknown_ring: [UnknownRingError, "; check the name, or create it with `ringway ring create`"],
  token_refused: [TokenRefusedError, "; pass a token that allows this, as new Client(url, { token })"],
  no_nodes: [NoNodesError, "; ring.nodes shows each node's state"],
  unavailable: [UnavailableError, "; with new Client(url, { cacheDir }), a ring seen before opens from disk"],
  lease_lapsed: [LeaseLapsedError, "; fail this operation, and try again once ringway can be reached"],
  mode_required: [ModeRequiredError, "; set it with `ringway ring set RING --mode MODE`"],
  ring_unconfirmed: [RingUnconfirmedError, "; check where its keys are, and then run `ringway ring confirm RING`"],
  handoff_required: [
    HandoffRequiredError,
    "; register the node as the ring has it, or make the change with `ringway handoff run`",
  ],
  closed: [ClosedError, "; make another Client"],
};

/**
 * Throws what the native part's error stands for. Its message starts with its kind.
 * @param {unknown} error
 * @returns {never}
 */
function rethrow(error) {
  if (!(error instanceof Error) || !("code" in error) || error.code !== "GenericFailure") throw error;
  const [, kind = "internal", cause = error.message] = /^([a-z_]+): (.*)$/s.exec(error.message) ?? [];
  if (kind === "invalid_argument") throw new RangeError(cause);
  const [Class, advice] = BY_KIND[kind] ?? [RingwayError, ""];
  throw new Class(cause + advice, kind);
}

module.exports = {
  ClosedError,
  HandoffRequiredError,
  LeaseLapsedError,
  ModeRequiredError,
  NoNodesError,
  RingUnconfirmedError,
  RingwayError,
  TokenRefusedError,
  UnavailableError,
  UnknownRingError,
  rethrow,
};
