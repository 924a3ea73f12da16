// Reads server-sent events from a fetch, because EventSource cannot send a token.

/** Three of the server's keep-alives. A connection that died unannounced is only noticed by its silence. */
const SILENCE_MS = 45_000;

/**
 * @param {Response} response
 * @returns {AsyncGenerator<Record<string, string>>} Each event's fields. The server puts each on one line.
 */
export async function* readEvents(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const watchdog = setTimeout(() => reader.cancel(), SILENCE_MS);
    const { done, value } = await reader.read().finally(() => clearTimeout(watchdog));
    if (done) return;
    const blocks = (unfinished + value).split("\n\n");
    unfinished = blocks.pop() ?? "";
    for (const block of blocks) {
      const fields = block.split("\n").map((line) => /^(\w+): ?(.*)$/s.exec(line)?.slice(1));
      const event = Object.fromEntries(fields.filter((field) => field !== undefined));
      if (event.event) yield event;
    }
  }
}
