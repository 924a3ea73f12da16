/** Resolves early if the signal aborts. @param {number} ms @returns {Promise<void>} */
export function sleep(ms, signal = new AbortController().signal) {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const wake = () => {
      signal.removeEventListener("abort", wake);
      resolve();
    };
    signal.addEventListener("abort", wake);
    setTimeout(wake, ms);
  });
}

/**
 * Calls `onSlow` if the work is still going after `ms`.
 * @template T
 * @param {Promise<T>} work @param {number} ms @param {() => void} onSlow
 */
export function ifSlow(work, ms, onSlow) {
  const timer = setTimeout(onSlow, ms);
  return work.finally(() => clearTimeout(timer));
}

/** Of several overlapping calls, lets only the last one's outcome through, since answers can overtake each other. */
export function latestOnly() {
  let calls = 0;
  /**
   * @template T
   * @param {Promise<T>} work
   * @param {(result: T) => void} succeed
   * @param {(error: unknown) => void} fail
   */
  return (work, succeed, fail) => {
    const call = ++calls;
    return work.then(
      (result) => void (call === calls && succeed(result)),
      (error) => void (call === calls && fail(error)),
    );
  };
}
