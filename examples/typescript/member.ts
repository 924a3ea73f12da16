// Joins a ring, looks up keys, and stays a member until it is stopped.

import { setTimeout as sleep } from "node:timers/promises";
import { Ring } from "./ringway.js";

const TTL_SECONDS = 6;

async function main([name, node, ...keys]: string[]): Promise<never> {
  if (keys.length === 0) throw new Error("usage: member.js RING NODE KEY...");
  const ring = new Ring(name);

  await ring.register(node, TTL_SECONDS);
  console.log(`lookup: ${keys[0]} -> ${await ring.lookup(keys[0])}`);
  for (const [index, owner] of (await ring.lookupBatch(keys)).entries()) {
    console.log(`batch: ${keys[index]} -> ${owner}`);
  }

  for (;;) {
    // Three beats to a TTL, so that losing one does no harm.
    await sleep((TTL_SECONDS * 1000) / 3);
    await ring.heartbeat(node, TTL_SECONDS).catch((error: unknown) => {
      console.error(`heartbeat failed: ${String(error)}`);
    });
  }
}

main(process.argv.slice(2)).catch((error: unknown) => {
  console.error(String(error));
  process.exitCode = 1;
});
