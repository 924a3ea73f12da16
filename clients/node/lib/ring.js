"use strict";
/** @import * as api from "./index.js" */
const { rethrow } = require("./errors.js");
const { ROOM, pack, writeKey } = require("./keys.js");
const native = require("./native.js");

/** Where a single key is put for the native part to read. */
const shared = Buffer.allocUnsafeSlow(ROOM);

/** @implements {api.Ring} */
class Ring {
  #name;
  #native;
  #owner;
  #list;
  #holders;
  #subscribe;
  // Of the version that the native part last described.
  #version = 0;
  /** @type {string[]} */ #ids = [];
  /** @type {number[]} */ #callArguments = [];
  /** @type {(api.Node | undefined)[]} */ #nodes = [];
  /** @type {Map<string, number> | undefined} */ #indexes;

  /** @param {string} name @param {native.Followed} followed @param {(callback: () => void) => () => void} subscribe */
  constructor(name, followed, subscribe) {
    this.#name = name;
    this.#native = new native.Ring(followed, shared);
    this.#owner = this.#native.ownerFinder();
    this.#list = this.#native.listFinder();
    this.#holders = this.#native.holdersFinder();
    this.#subscribe = subscribe;
  }

  get name() {
    return this.#name;
  }

  get version() {
    this.#refresh();
    return this.#version;
  }

  get stalenessMs() {
    return this.#ask(() => this.#native.stalenessMillis());
  }

  get nodes() {
    this.#refresh();
    return this.#ask(() => {
      const nodes = this.#ids.map((_, index) => this.#node(index));
      return nodes.every((node) => node !== null) ? nodes : null;
    });
  }

  /** @param {string} id */
  node(id) {
    this.#refresh();
    return this.#ask(() => {
      this.#indexes ??= new Map(this.#ids.map((id, index) => [id, index]));
      const index = this.#indexes.get(id);
      return index === undefined ? undefined : this.#node(index);
    });
  }

  /** @param {api.Key} key */
  lookup(key) {
    const index = this.#ownerOf(key);
    return this.#ids[index];
  }

  /** @param {api.Key} key */
  lookupNode(key) {
    return this.#ask(() => this.#node(this.#ownerOf(key)));
  }

  /** @param {api.Key} key @param {number} [n] */
  lookupList(key, n) {
    if (n !== undefined && !Number.isSafeInteger(n)) throw new TypeError("n must be an integer");
    const length = writeKey(key, shared, 0);
    return this.#idsOf(this.#ask(() => this.#list(length, n)));
  }

  /** @param {Iterable<api.Key>} keys */
  lookupMany(keys) {
    if (typeof keys === "string" || keys instanceof Uint8Array) {
      throw new TypeError("lookupMany takes an array of keys; for one key, call lookup");
    }
    const [bytes, ends] = pack(Array.isArray(keys) ? keys : [...keys]);
    return this.#idsOf(this.#ask(() => this.#native.owners(bytes, ends)));
  }

  /** @param {api.Key} key */
  holders(key) {
    const length = writeKey(key, shared, 0);
    const packed = this.#ask(() => this.#holders(length));
    const split = 1 + packed.charCodeAt(0);
    return { read: this.#idsOf(packed, split), write: this.#idsOf(packed, 1, split), version: this.#version };
  }

  /** @param {unknown[]} values */
  callKey(...values) {
    /** @param {unknown} value */
    const printed = (value) => (value === null || typeof value === "boolean" ? String(value) : value);
    return this.#ask(() => {
      const used = values.map((value, index) => (this.#callArguments.includes(index) ? printed(value) : ""));
      return this.#native.callKey(...pack(used));
    });
  }

  /** @param {(ring: api.Ring) => void} callback */
  onChange(callback) {
    if (typeof callback !== "function") throw new TypeError("the callback must be a function");
    return this.#subscribe(() => callback(this));
  }

  /** The same as `#ask`, without a closure for each key. @param {api.Key} key */
  #ownerOf(key) {
    const length = writeKey(key, shared, 0);
    try {
      for (let index; ; this.#refresh()) {
        if ((index = this.#owner(length)) >= 0) return index;
      }
    } catch (error) {
      rethrow(error);
    }
  }

  /**
   * Asks again for as long as the answer is that there is a newer version.
   * @template T
   * @param {() => T | null} question
   * @returns {T}
   */
  #ask(question) {
    try {
      for (let answer; ; this.#refresh()) {
        if ((answer = question()) !== null) return answer;
      }
    } catch (error) {
      rethrow(error);
    }
  }

  #refresh() {
    try {
      const summary = this.#native.refresh();
      if (!summary) return;
      this.#version = summary.version;
      this.#ids = summary.ids.split("\n").slice(0, -1);
      this.#callArguments = summary.callArguments;
      this.#nodes = new Array(this.#ids.length);
      this.#indexes = undefined;
    } catch (error) {
      rethrow(error);
    }
  }

  /** @param {string} indexes */
  #idsOf(indexes, start = 0, end = indexes.length) {
    const ids = this.#ids;
    /** @type {string[]} */
    const found = new Array(end - start);
    for (let i = start; i < end; i++) found[i - start] = ids[indexes.charCodeAt(i)];
    return found;
  }

  /** @param {number} index @returns {api.Node | null} */
  #node(index) {
    const known = this.#nodes[index];
    const json = known ? null : this.#native.node(index);
    if (json === null) return known ?? null;
    const { id, address, weight, zone, state, meta } = JSON.parse(json);
    return (this.#nodes[index] = Object.freeze({ id, address, weight, zone, state, meta: Object.freeze(meta) }));
  }
}

module.exports = { Ring };
