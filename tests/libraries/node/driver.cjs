// Makes the calls that `Driver` in harness.py sends.
"use strict";
const { createHash } = require("node:crypto");
const { createInterface } = require("node:readline");
const ringway = require("ringway");

/** @type {ringway.Client | undefined} */ let client;
/** @type {ringway.Registration | undefined} */ let registration;
/** @type {ringway.Ring} */ let ring;
/** @type {() => void} */ let cancel;
/** @type {string[]} */ const heard = [];

/** @type {Record<string, (...values: any[]) => unknown>} */
const calls = {
  open: (url, token, cacheDir, leaseSeconds) =>
    void (client = new ringway.Client(url, { token, cacheDir, leaseSeconds, log() {} })),
  ring: (name) => client?.ring(name).then((opened) => void (ring = opened)),
  lookup: (key) => ring.lookup(key),
  lookupNode: (key) => ring.lookupNode(key),
  list: (key, n) => ring.lookupList(key, n),
  many: (...keys) => ring.lookupMany(keys),
  holders: (key) => ring.holders(key),
  callKey: (...values) => Buffer.from(ring.callKey(...values)).toString("hex"),
  digest(prefix, length) {
    const owners = ring.lookupMany(Array.from({ length }, (_, n) => prefix + n));
    return createHash("sha256").update(`${owners.join("\n")}\n`).digest("hex");
  },
  node: (id) => ring.node(id),
  nodes: () => ring.nodes,
  version: () => ring.version,
  staleness: () => ring.stalenessMs / 1000,
  watch: () => void (cancel = ring.onChange((ring) => heard.push(ring.lookup("key")))),
  unwatch: () => cancel(),
  heard: () => heard,
  async register(name, id, ttlSeconds) {
    const member = { id, address: "10.0.0.1:80", weight: 2, zone: "é", meta: { k: '"😀' }, ttlSeconds };
    registration = await client?.register(name, member);
  },
  stop: () => registration?.stop(),
  leave: () => registration?.leave(),
  forget() {
    client = registration = undefined;
    globalThis.gc?.();
  },
  close: () => client?.close(),
};

/** @param {string} word */
function valueOf(word) {
  const [kind, text] = word.split(":");
  if (kind === "str") return Buffer.from(text, "hex").swap16().toString("utf16le");
  if (kind === "bytes") return Buffer.from(text, "hex");
  return kind === "int" && !Number.isSafeInteger(Number(text)) ? BigInt(text) : JSON.parse(text);
}

async function main() {
  for await (const line of createInterface({ input: process.stdin })) {
    const [name, ...words] = line.split(" ");
    try {
      const value = await calls[name](...words.map(valueOf));
      console.log(JSON.stringify({ value }, (_, field) => field ?? null));
    } catch (error) {
      if (!(error instanceof Error)) throw error;
      console.log(JSON.stringify({ error: error.name, message: error.message }));
    }
  }
}
main();
