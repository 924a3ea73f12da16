// The real binary on a scratch store, and a proxy that puts it behind a path prefix.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import http from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream";
import { fileURLToPath } from "node:url";

const BINARY = process.env.RINGWAY_BIN ?? fileURLToPath(new URL("../../target/debug/ringway", import.meta.url));

export const ADMIN_TOKEN = "the-admin-token-of-this-test";
export const READ_TOKEN = "the-read-token-of-this-test";

async function serve(listen, folder, env, more = []) {
  const flags = ["--listen", listen, "--data-dir", folder, "--drain-seconds", "0", "--log-level", "error"];
  const child = spawn(BINARY, ["serve", ...flags, ...more], { env, stdio: ["ignore", "pipe", "inherit"] });
  await once(child, "spawn");
  const exited = once(child, "exit");
  for await (const line of createInterface(child.stdout)) {
    const url = / is listening on (\S+)/.exec(line)?.[1];
    if (url) return { url, child, stop: () => (child.kill("SIGCONT"), child.kill(), exited) };
  }
  throw new Error(`${BINARY} did not start`);
}

export async function startServer(t, { withTokens = false, flags } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "ringway-browser-"));
  const env = withTokens ? { RINGWAY_ADMIN_TOKEN: ADMIN_TOKEN, RINGWAY_READ_TOKEN: READ_TOKEN } : {};
  let running = await serve("127.0.0.1:0", folder, env, flags);
  const { url } = running;
  t.after(async () => {
    await running.stop();
    rmSync(folder, { recursive: true });
  });

  return {
    url,
    stop: () => running.stop(),
    pause: () => running.child.kill("SIGSTOP"),
    resume: () => running.child.kill("SIGCONT"),
    restart: async () => (running = await serve(new URL(url).host, folder, env, flags)),

    /** Calls a route under /v1/rings, which must succeed. */
    async call(method, route, body) {
      const headers = { connection: "close", ...(withTokens && { authorization: `Bearer ${ADMIN_TOKEN}` }) };
      const response = await fetch(`${url}/v1/rings/${route}`, { method, headers, body: JSON.stringify(body) });
      const text = await response.text();
      assert.ok(response.ok, text);
      return text && JSON.parse(text);
    },
  };
}

/** Returns the URL under which the server now also answers. */
export async function startProxy(t, server, prefix) {
  const proxy = http.createServer((request, response) => {
    if (!request.url.startsWith(`${prefix}/`)) return response.writeHead(404).end();
    const { method, headers } = request;
    const upstream = http.request(server.url + request.url.slice(prefix.length), { method, headers }, (answer) =>
      pipeline(answer, response.writeHead(answer.statusCode, answer.headers), () => {}),
    );
    request.pipe(upstream.on("error", () => response.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}${prefix}`;
}
