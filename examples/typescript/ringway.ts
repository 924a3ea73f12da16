/** A refusal. Branch on `code`, which is stable; the rest is for people. */
export class RingwayError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    detail: string,
  ) {
    super(`${status} ${code}: ${detail}`);
  }
}

/** A small ringway client. */
export class Ring {
  readonly #url: string;
  readonly #headers = new Headers({ "Content-Type": "application/json" });

  constructor(name: string) {
    const { RINGWAY_URL: server = "http://127.0.0.1:7464", RINGWAY_TOKEN: token } = process.env;
    this.#url = `${server.replace(/\/$/, "")}/v1/rings/${encodeURIComponent(name)}`;
    if (token) this.#headers.set("Authorization", `Bearer ${token}`);
  }

  async lookup(key: string): Promise<string> {
    const answer = await this.#call("GET", `/lookup?key=${encodeURIComponent(key)}`);
    return (answer as { node: string }).node;
  }

  /** The owners in the order of the keys, all from one version of the ring. */
  async lookupBatch(keys: readonly string[]): Promise<string[]> {
    const answer = await this.#call("POST", "/lookup", { keys });
    return (answer as { nodes: string[] }).nodes;
  }

  async register(node: string, ttlSeconds: number): Promise<void> {
    await this.#call("PUT", `/nodes/${encodeURIComponent(node)}`, { ttl_seconds: ttlSeconds });
  }

  /** Keeps the node alive, registering it again if the ring has forgotten it. */
  async heartbeat(node: string, ttlSeconds: number): Promise<void> {
    try {
      await this.#call("POST", `/nodes/${encodeURIComponent(node)}/heartbeat`);
    } catch (error) {
      if (!(error instanceof RingwayError && error.code === "node_not_found")) throw error;
      await this.register(node, ttlSeconds);
    }
  }

  async #call(method: string, path: string, body?: object): Promise<unknown> {
    const response = await fetch(this.#url + path, {
      method,
      headers: this.#headers,
      body: body ? JSON.stringify(body) : null,
      signal: AbortSignal.timeout(5000),
    });
    if (response.ok) return response.status === 204 ? undefined : response.json();

    // A proxy in between may answer with a page of its own.
    if (response.headers.get("Content-Type") !== "application/problem+json") {
      throw new RingwayError(response.status, "http_error", await response.text());
    }
    const { code, detail } = (await response.json()) as { code: string; detail: string };
    throw new RingwayError(response.status, code, detail);
  }
}
