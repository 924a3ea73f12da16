// What src/lib.rs exports. A lookup gives null, or -1, if `refresh` must be called first.

export class Engine {
  constructor(options: string, listener: (kind: string, text: string) => void);
  ring(name: string): Promise<Followed>;
  register(ring: string, node: string): Promise<Registration>;
  close(): Promise<void>;
  stopAtExit(): void;
}

export class Registration {
  stop(): void;
  leave(): Promise<void>;
}

export class Followed {
  private constructor();
}

export class Ring {
  constructor(followed: Followed, key: Uint8Array);
  refresh(): { version: number; ids: string; callArguments: number[] } | null;
  ownerFinder(): (length: number) => number;
  listFinder(): (length: number, n: number | undefined) => string | null;
  holdersFinder(): (length: number) => string | null;
  owners(keys: Uint8Array, ends: Int32Array): string | null;
  callKey(texts: Uint8Array, ends: Int32Array): Uint8Array | null;
  node(index: number): string | null;
  stalenessMillis(): number;
}
