"use strict";
const { Client } = require("./client.js");
const {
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
} = require("./errors.js");

module.exports = {
  Client,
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
};
