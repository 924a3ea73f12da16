"use strict";
/** @import * as api from "./index.js" */
const { rethrow } = require("./errors.js");
const native = require("./native.js");
const { Ring } = require("./ring.js");

/** The engines to stop at exit. They follow until they are closed. @type {Set<native.Engine>} */
const running = new Set();
process.on("exit", () => running.forEach((engine) => engine.stopAtExit()));

/** @implements {api.Client} */
class Client {
  #engine;
  /** @type {Set<{ ring: string, callback: () => void }>} */
  #subscribers = new Set();

  /** @param {string} url @param {api.ClientOptions} [options] */
  constructor(url, options = {}) {
    const { token, cacheDir, caCert, leaseSeconds, log = warn, ...others } = objectOf(options);
    refuseUnknown(others);
    if (typeof log !== "function") throw new TypeError("log must be a function");
    const settings = { url, token, cache_dir: cacheDir, ca_cert: caCert, lease_seconds: leaseSeconds };
    /** @param {string} kind @param {string} text */
    const listener = (kind, text) => {
      // Each in a task of its own, so that one that throws is an ordinary uncaught exception.
      if (kind !== "changed") return queueMicrotask(() => log(kind === "info" ? "info" : "warn", text));
      for (const { ring, callback } of this.#subscribers) if (ring === text) queueMicrotask(callback);
    };
    try {
      this.#engine = new native.Engine(JSON.stringify(settings), listener);
    } catch (error) {
      rethrow(error);
    }
    running.add(this.#engine);
  }

  /** @param {string} name */
  async ring(name) {
    return new Ring(name, await this.#engine.ring(textOf(name)).catch(rethrow), (callback) => {
      const subscriber = { ring: name, callback };
      this.#subscribers.add(subscriber);
      return () => void this.#subscribers.delete(subscriber);
    });
  }

  /** @param {string} ring @param {api.Member} member */
  async register(ring, member) {
    const { id, address, weight, zone, meta, ttlSeconds, forgetSeconds, ...others } = objectOf(member);
    refuseUnknown(others);
    // JSON would make an empty object of a Map.
    if (meta instanceof Map) throw new TypeError("meta must be a plain object");
    const node = { id, address, weight, zone, meta, ttl_seconds: ttlSeconds, forget_seconds: forgetSeconds };
    if (Object.values(node).some((value) => typeof value === "number" && !Number.isFinite(value))) {
      throw new RangeError("a number is not finite");
    }
    const registration = await this.#engine.register(textOf(ring), JSON.stringify(node)).catch(rethrow);
    return { stop: () => registration.stop(), leave: () => registration.leave().catch(rethrow) };
  }

  async close() {
    running.delete(this.#engine);
    this.#subscribers.clear();
    await this.#engine.close();
  }
}

/** @param {"info" | "warn"} level @param {string} message */
function warn(level, message) {
  if (level === "warn") process.emitWarning(message, "RingwayWarning");
}

/** @template T @param {T} options @returns {T} */
function objectOf(options) {
  if (typeof options !== "object" || options === null) throw new TypeError("the second argument must be an object");
  return options;
}

/** @param {unknown} name */
function textOf(name) {
  if (typeof name !== "string") throw new TypeError("a ring's name must be a string");
  return name;
}

/** A misspelt `cacheDir` would otherwise show only in an outage. @param {object} others */
function refuseUnknown(others) {
  for (const name of Object.keys(others)) throw new TypeError(`there is no option ${JSON.stringify(name)}`);
}

module.exports = { Client };
