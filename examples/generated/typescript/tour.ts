// A tour of the API through the generated client. It creates the ring that its argument names.

import * as rw from "./ringway_client/index.js";

const NODE = "unix:/run/cache d.sock";
const KEY = "a+b c/é&d";
const KEYS = Array.from({ length: 25 }, (_, number) => `user:${number}`);

const ring = process.argv[2];
const configuration = new rw.Configuration({
  basePath: process.env.RINGWAY_URL ?? "http://127.0.0.1:7464",
  accessToken: process.env.RINGWAY_TOKEN,
});
const rings = new rw.RingsApi(configuration);
const nodes = new rw.NodesApi(configuration);
const lookups = new rw.LookupsApi(configuration);
const keys = new rw.KeysApi(configuration);
const changes = new rw.ChangesApi(configuration);

async function showRefusal(error: unknown): Promise<void> {
  if (!(error instanceof rw.ResponseError)) throw error;
  // The client throws for a 304 too, which has no body.
  const { status } = error.response;
  const code = status === 304 ? "not modified" : rw.ProblemFromJSON(await error.response.json()).code;
  console.log(`refused: ${status} ${code}`);
}

async function define(): Promise<void> {
  const members = [1, 2, 3].map((n) => ({ id: `cache-${n}`, address: `10.0.0.${n}:6379`, meta: { rack: "r4" } }));
  const ringInput = { algorithm: rw.Algorithm.Ketama, copies: 2, nodes: members };
  console.log("created:", (await rings.putRing({ ring, ringInput, ifNoneMatch: "*" })).version);

  const read = await rings.getRingRaw({ ring });
  const etag = read.raw.headers.get("ETag") ?? undefined;
  await rings.getRing({ ring, ifNoneMatch: etag }).catch(showRefusal);
  const sendBack = { ring, ringInput: await read.value(), ifMatch: etag };
  console.log("sent back:", (await rings.putRing(sendBack)).version);

  const preview = await changes.preview({ ring, previewRequest: { add: [{ id: NODE }] } });
  console.log("would move:", preview.moved.toFixed(4));
  // An address and a space look like a pasted line, which the server takes only with force.
  await nodes.putNode({ ring, id: NODE, force: true, nodeInput: { ttlSeconds: 600 } });
  await nodes.heartbeat({ ring, id: NODE });
  const node = await nodes.getNode({ ring, id: NODE });
  console.log("registered:", node.id, node.state);
  await rings.putRing(sendBack).catch(showRefusal);
}

async function lookUp(): Promise<void> {
  console.log("address:", (await lookups.lookup({ ring, key: KEY, as: "address" })).node);
  console.log("list:", ...(await lookups.lookupList({ ring, key: KEY, n: 3 })).nodes);
  console.log("batch:", ...(await lookups.lookupBatch({ ring, lookupBatchRequest: { keys: KEYS } })).nodes);
  const { lists } = await lookups.lookupListBatch({ ring, lookupListBatchRequest: { keys: KEYS } });
  console.log("last list:", ...lists[lists.length - 1]);
  console.log("assigned:", ...(await lookups.assign({ ring, assignRequest: { keys: KEYS, maxLoad: 1.1 } })).nodes);
  console.log("key hash:", (await lookups.getPoints({ ring })).keyHash);
}

async function planMigration(): Promise<void> {
  console.log("tracked:", (await keys.changeKeys({ ring, keyChanges: { add: KEYS } })).total);
  console.log("held:", ...(await keys.listKeys({ ring, node: NODE })).keys.map(({ key }) => key));
  let after: string | undefined;
  do {
    const page = await keys.listMoves({ ring, from: 1, limit: 4, after });
    for (const move of page.moves) console.log("move:", move.key, ...move.from, "->", ...move.to);
    after = page.next ?? undefined;
  } while (after);
  console.log("moved:", (await changes.getDiff({ ring, from: 1 })).moved.toFixed(4));
  console.log("max load:", (await changes.getBalance({ ring })).maxLoad.toFixed(4));
}

async function changeAndUndo(): Promise<void> {
  console.log("patched:", (await nodes.patchNode({ ring, id: NODE, nodeInput: { state: "down" } })).state);
  console.log("deleted:", (await nodes.deleteNode({ ring, id: NODE })).id);
  await nodes.heartbeat({ ring, id: NODE }).catch(showRefusal);
  console.log("missing:", ...(await nodes.changeNodes({ ring, nodeChanges: { remove: ["cache-1", NODE] } })).missing);
  await changes.rollback({ ring, rollbackRequest: { version: 1 } });
  console.log("nodes:", ...(await nodes.listNodes({ ring })).nodes.map(({ id }) => id));
  const { versions } = await changes.getHistory({ ring });
  console.log("history:", ...versions.map(({ version, at }) => `${version}@${Math.floor(at.getTime() / 1000)}`));
}

await define();
await lookUp();
await planMigration();
await changeAndUndo();
