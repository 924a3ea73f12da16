"use strict";
const { Client } = require("./client.js");
const errors = require("./errors.js");

const { ClosedError, LeaseLapsedError, NoNodesError, RingwayError, TokenRefusedError, UnavailableError, UnknownRingError } =
  errors;

module.exports = {
  Client,
  ClosedError,
  LeaseLapsedError,
  NoNodesError,
  RingwayError,
  TokenRefusedError,
  UnavailableError,
  UnknownRingError,
};
