"use strict";
const { Client } = require("./client.js");
const { ClosedError, NoNodesError, RingwayError, TokenRefusedError, UnavailableError, UnknownRingError } = require("./errors.js");

module.exports = { Client, ClosedError, NoNodesError, RingwayError, TokenRefusedError, UnavailableError, UnknownRingError };
