// What only Node must survive. The arguments are a check's name, the server and a token.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker, isMainThread, parentPort } from "node:worker_threads";
import * as ringway from "ringway";
import { Client, ClosedError } from "ringway";

const [check, url, token] = process.argv.slice(2);

/** @param {string} method @param {string} path @param {unknown} [body] @returns {Promise<any>} */
async function rest(method, path, body) {
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(`${url}/v1/rings/cache${path}`, { method, headers, body: JSON.stringify(body) });
  assert(response.ok);
  return response.json();
}

/** A server that takes connections and says nothing. */
async function silentServer() {
  const server = createServer((socket) => socket.unref()).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

/** @type {Record<string, () => Promise<void>>} */
const checks = {
  async loopRuns() {
    const [silent, began] = [await silentServer(), performance.now()];
    const client = new Client(silent, { log() {} });
    const waiting = [client.ring("cache"), client.register("cache", { id: "me" })];
    assert.equal(await Promise.race([...waiting, sleep(200, "the timer")]), "the timer");
    assert(performance.now() - began < 2000);
    await Promise.all([...waiting.map((call) => assert.rejects(call, ClosedError)), client.close()]);
  },

  async bothModuleSystems() {
    const required = createRequire(import.meta.url)("ringway");
    const imported = new Map(Object.entries(ringway));
    assert.equal(required.Client, Client);
    for (const [name, value] of Object.entries(required)) assert.equal(imported.get(name), value, name);
  },

  // The main thread makes no client.
  async workers() {
    const { node } = await rest("GET", "/lookup?key=key");
    const start = (name = "worker") => new Worker(new URL(import.meta.url), { argv: [name, url, token] });
    const [ending, terminated, waiting] = [start(), start(), start("waitingWorker")];
    const messages = (/** @type {Worker[]} */ ...workers) => Promise.all(workers.map((each) => once(each, "message")));
    assert.deepEqual(await messages(ending, terminated, waiting), [[node], [node], ["waiting"]]);
    await Promise.all([terminated.terminate(), waiting.terminate()]);
    const outcome = Promise.all([messages(ending), once(ending, "exit")]);
    await rest("PUT", "?force=true", { nodes: ["new"] });
    assert.deepEqual(await outcome, [[["new"]], [0]]);
    // Long enough for the waiting worker's call to fail, with nobody left to tell.
    await sleep(6000);
  },

  async worker() {
    const ring = await new Client(url, { token }).ring("cache");
    parentPort?.postMessage(ring.lookup("key"));
    const alive = setInterval(() => {}, 1000);
    ring.onChange(() => {
      if (ring.lookup("key") !== "new") return;
      parentPort?.postMessage("new");
      clearInterval(alive);
    });
  },

  async waitingWorker() {
    const opening = new Client(await silentServer(), { log() {} }).ring("cache");
    parentPort?.postMessage("waiting");
    await opening;
  },

  async junk() {
    /** @type {any} */ const Loose = Client;
    const client = new Loose(url, { token });
    const ring = await client.ring("cache");
    for (const junk of [undefined, null, true, 1.5, NaN, 2 ** 53, {}, ["a"], Symbol(), new Uint16Array(1)]) {
      for (const name of ["lookup", "lookupNode", "lookupList", "holders"]) assert.throws(() => ring[name](junk), TypeError);
    }
    for (const junk of [undefined, 7, "text", Buffer.from("a"), new Array(2)]) {
      assert.throws(() => ring.lookupMany(junk), TypeError);
    }
    for (const n of [null, "2", 1.5, Infinity]) assert.throws(() => ring.lookupList("key", n), TypeError);
    assert.throws(() => ring.onChange(null), TypeError);
    for (const options of [null, token, { cachedir: "copies" }, { log: 1 }]) {
      assert.throws(() => new Loose(url, options), TypeError);
    }
    assert.throws(() => new Loose(), RangeError);
    assert.throws(() => new Loose(url, { leaseSeconds: 0 }), RangeError);
    await assert.rejects(client.ring(7), TypeError);
    await assert.rejects(client.register("cache"), TypeError);
    await assert.rejects(client.register("cache", { id: "me", meta: new Map() }), TypeError);
    await assert.rejects(client.register("cache", { id: "me", weight: NaN }), RangeError);
    assert.deepEqual(ring.lookupMany(new Set([42, 42n, "42"])), new Array(3).fill(ring.lookup("42")));
    assert.deepEqual(ring.lookupList("key"), ring.lookupList("key", 2));
  },

  async untilListed() {
    await new Client(url, { token }).ring("cache");
    const isLibrary = (/** @type {{ kind: string }} */ follower) => follower.kind === "library";
    while (!(await rest("GET", "/followers")).followers.some(isLibrary)) await sleep(50);
  },
};

await checks[check]();
if (isMainThread) console.log("passed");
