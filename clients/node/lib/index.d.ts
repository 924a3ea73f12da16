/** A string stands for its UTF-8, and an integer for its decimal text. */
export type Key = string | Uint8Array | number | bigint;

export interface ClientOptions {
  /** A read token is enough to look up keys. Registering takes a member's. */
  token?: string | undefined;
  /** A folder in which to keep each ring, and to start from while ringway is away. */
  cacheDir?: string | undefined;
  /** A PEM file of the authority to trust, in place of the system's. */
  caCert?: string | undefined;
  /** For how long this process stays on the list of followers if it dies. The default is 300. */
  leaseSeconds?: number | undefined;
  /** Takes the client's log. By default, warnings go to `process.emitWarning`. */
  log?: ((level: "info" | "warn", message: string) => void) | undefined;
}

/** Follows rings on a thread of its own. It neither blocks the event loop nor keeps it alive, and need not be closed. */
export class Client {
  /** @param url The server, or its replicas with commas between: http://HOST:PORT, https://HOST:PORT or unix:PATH. */
  constructor(url: string, options?: ClientOptions);
  /** Follows a ring from now on. It resolves with the first copy, from a server or else from `cacheDir`. */
  ring(name: string): Promise<Ring>;
  /**
   * Puts a node in a ring, and sends its heartbeats for as long as this process runs and the client is open.
   * It rejects if the server refuses the node. If none answers, it resolves and keeps trying.
   * On a data ring a new node is pending, and holds nothing until a handoff adds it.
   */
  register(ring: string, member: Member): Promise<Registration>;
  /** Stops following and sending heartbeats. Its rings throw a {@link ClosedError} from then on. */
  close(): Promise<void>;
}

/**
 * A followed ring. Each call answers at once from the newest version in memory.
 *
 * Any of them throws an {@link UnknownRingError} while the ring is deleted, and a lookup throws a
 * {@link NoNodesError} if no node is up.
 */
export interface Ring {
  readonly name: string;
  readonly version: number;
  /** The time since a server last confirmed this copy. It is normally under 2,000. */
  readonly stalenessMs: number;
  /** All its nodes, up or not. In a handoff, those of both sides. */
  readonly nodes: Node[];
  /** The node with this id, if the ring has it. */
  node(id: string): Node | undefined;
  /** The id of the key's owner. */
  lookup(key: Key): string;
  /** The key's owner, with its address and other fields. */
  lookupNode(key: Key): Node;
  /** `n` distinct ids, the owner first, or all that are up if they are fewer. `n` defaults to the ring's `copies`. */
  lookupList(key: Key, n?: number): string[];
  /** The owner of each key, all from one version. Several times cheaper per key than `lookup`. */
  lookupMany(keys: Iterable<Key>): string[];
  /**
   * The nodes to read the key from, and those to write it to. It may throw a {@link LeaseLapsedError},
   * a {@link ModeRequiredError} or a {@link RingUnconfirmedError}.
   */
  holders(key: Key): Holders;
  /** The key that a dubbo ring makes of a call. An argument that it uses must be a key, a boolean or null. */
  callKey(...values: unknown[]): Uint8Array;
  /** Calls back after each change. Returns a function that cancels this. */
  onChange(callback: (ring: Ring) => void): () => void;
}

/** A member of a ring, as it was in one version. */
export interface Node {
  readonly id: string;
  readonly address: string;
  readonly weight: number;
  readonly zone: string | undefined;
  /** A pending node has registered with a data ring, and holds nothing until a handoff adds it. */
  readonly state: "up" | "down" | "expired" | "pending";
  readonly meta: Readonly<Record<string, string>>;
}

/** The nodes that hold a key. Outside a handoff or an outage, both lists are its `copies` holders. */
export interface Holders {
  /** Any of these has the key. */
  read: string[];
  /** A write or a delete must reach all of these. On a data ring, that includes holders that are expired. */
  write: string[];
  version: number;
}

/** A node to register. If the ring has it already, it keeps the fields that are left out. */
export interface Member {
  id: string;
  address?: string | undefined;
  weight?: number | undefined;
  zone?: string | undefined;
  meta?: Record<string, string> | undefined;
  /** It expires this long after its last heartbeat. The default is 15. */
  ttlSeconds?: number | undefined;
  /** It is removed once it has been expired for this long, unless it is a data ring's holder. */
  forgetSeconds?: number | undefined;
}

/** A node that this process keeps alive. */
export interface Registration {
  /** Stops the heartbeats. The node expires, and keeps its place for its return. */
  stop(): void;
  /** Stops the heartbeats and removes the node, so that its keys move at once. A data ring's holder only expires. */
  leave(): Promise<void>;
}

/** Any failure of ringway's. A bad argument throws a TypeError or a RangeError instead. */
export class RingwayError extends Error {
  /** Such as "unknown_ring". */
  readonly code: string;
}
/** The ring does not exist, or has been deleted. */
export class UnknownRingError extends RingwayError {}
/** The server wants a token, does not know this one, or does not let it do this. */
export class TokenRefusedError extends RingwayError {}
/** The ring has no node that is up, or all of a data ring's holders of the key are down. */
export class NoNodesError extends RingwayError {}
/** No server answered, and there is no copy to answer from. Trying again may work. */
export class UnavailableError extends RingwayError {}
/** This process is out of touch, so `holders` might be wrong. Lookups still answer. Trying again may work. */
export class LeaseLapsedError extends RingwayError {}
/** The ring gives no holders until it has a mode. Lookups still answer. */
export class ModeRequiredError extends RingwayError {}
/** The data ring was restored or undeleted, and gives no holders until an operator confirms it. */
export class RingUnconfirmedError extends RingwayError {}
/** The registration would move a data ring's keys, as a holder's new weight or zone does. */
export class HandoffRequiredError extends RingwayError {}
/** The client has been closed. */
export class ClosedError extends RingwayError {}
