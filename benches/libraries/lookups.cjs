// Node's part of ../libraries.py.
"use strict";
const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const http = require("node:http");
const HashRing = require("hashring");
const { Client } = require("ringway");

const [BATCH, CALLS, WARM_UP] = [1000, 500, 4];
const [port, socketPath, name, keysFile, rounds, extent] = process.argv.slice(2);
const token = process.env.RINGWAY_TOKEN;
// Through JSON, so that they are whole strings, as a request's are, and not slices of the file.
const allKeys = JSON.parse(JSON.stringify(readFileSync(keysFile, "utf8").split("\n")));

async function race(work, keys, contenders) {
  const answers = [];
  for (const contender of Object.values(contenders)) answers.push(await contender(keys));
  for (const answer of answers) assert.deepEqual(answer, answers[0]);
  for (let round = -WARM_UP; round < rounds; round++) {
    const costs = {};
    for (const [label, contender] of Object.entries(contenders)) {
      await contender(keys);
      const began = performance.now();
      await contender(keys);
      costs[label] = ((performance.now() - began) * 1e6) / keys.length;
    }
    if (round >= 0) console.log(JSON.stringify([work, costs]));
  }
}

function byHttp(target) {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const options = { ...target, headers, agent: new http.Agent({ keepAlive: true }) };
  const lookup = (key) =>
    new Promise((resolve) => {
      http.get({ ...options, path: `/v1/rings/${name}/lookup?key=${encodeURIComponent(key)}` }, (response) => {
        let body = "";
        response.on("data", (chunk) => (body += chunk)).on("end", () => resolve(JSON.parse(body).node));
      });
    });
  return async (keys) => {
    const owners = [];
    for (const key of keys) owners.push(await lookup(key));
    return owners;
  };
}

async function main() {
  const ring = await new Client(`http://127.0.0.1:${port}`, { token }).ring(name);
  if (extent === "handoff") {
    return race("handoff", allKeys, {
      lookup: (keys) => keys.reduce((count, key) => count + Math.sign(ring.lookup(key).length), 0),
      holders: (keys) => keys.reduce((count, key) => count + Math.sign(ring.holders(key).write.length), 0),
    });
  }
  const peer = new HashRing(ring.nodes.map((node) => node.id));
  const lookup = (keys) => keys.map((key) => ring.lookup(key));
  function batch(keys) {
    const batches = [];
    for (let start = 0; start < keys.length; start += BATCH) batches.push(ring.lookupMany(keys.slice(start, start + BATCH)));
    return [].concat(...batches);
  }

  await race("owner", allKeys, { hashring: (keys) => keys.map((key) => peer.get(key)), lookup, batch });
  if (extent !== "all") return;
  await race("list of 3", allKeys, {
    hashring: (keys) => keys.map((key) => peer.range(key, 3)),
    lookupList: (keys) => keys.map((key) => ring.lookupList(key, 3)),
    holders: (keys) => keys.map((key) => ring.holders(key).read),
  });
  const [REST, sidecar] = [byHttp({ host: "127.0.0.1", port }), byHttp({ socketPath })];
  await race("over HTTP", allKeys.slice(0, CALLS), { REST, sidecar, lookup });
}
main();
