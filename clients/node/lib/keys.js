// JavaScript's values as the bytes that the API would make of them.
"use strict";
const { isUint8Array } = require("node:util/types");

/** Up to this length, copying in JavaScript beats a call into Node. */
const SHORT = 40;
/** The longest key, in bytes. The native part refuses a longer one by its length. */
const LONGEST = 2048;
/** UTF-8 takes at most three bytes for each code unit. */
const ROOM = 3 * LONGEST;

/**
 * Writes a key where there is ROOM for it, and returns its length.
 * @param {unknown} key @param {Buffer} buffer @param {number} start
 * @returns {number}
 */
function writeKey(key, buffer, start) {
  if (typeof key !== "string") return writeOther(key, buffer, start);
  const length = key.length;
  if (length <= SHORT) {
    let bits = 0;
    for (let i = 0; i < length; i++) {
      const unit = key.charCodeAt(i);
      bits |= unit;
      buffer[start + i] = unit;
    }
    if (bits < 0x80) return length;
  }
  if (length > LONGEST) throw tooLong(Buffer.byteLength(key));
  if (!key.isWellFormed()) {
    throw new TypeError("the key is not valid Unicode, as it has a lone surrogate; pass its bytes in a Buffer");
  }
  return buffer.write(key, start);
}

/** @param {unknown} key @param {Buffer} buffer @param {number} start */
function writeOther(key, buffer, start) {
  if (typeof key === "bigint" || Number.isSafeInteger(key)) return writeKey(String(key), buffer, start);
  if (!isUint8Array(key)) {
    const given = typeof key === "number" || key === null ? String(key) : typeof key;
    throw new TypeError(
      `a key is a string, a Uint8Array, a safe integer or a bigint, not ${given}; ` +
        "languages print other values differently, so pass it as a string",
    );
  }
  if (key.length > LONGEST) throw tooLong(key.length);
  buffer.set(key, start);
  return key.length;
}

/** @param {number} length */
function tooLong(length) {
  return new RangeError(`the key is ${length} bytes; the limit is ${LONGEST}`);
}

/**
 * The keys end to end, and where each ends.
 * @param {readonly unknown[]} keys
 * @returns {[Buffer, Int32Array]}
 */
function pack(keys) {
  const count = keys.length;
  const ends = new Int32Array(count);
  let [buffer, end] = [Buffer.allocUnsafe(ROOM + 32 * count), 0];
  for (let i = 0; i < count; i++) {
    if (end + ROOM > buffer.length) {
      const full = buffer;
      buffer = Buffer.allocUnsafe(ROOM + Math.ceil((1.25 * end * count) / i));
      full.copy(buffer, 0, 0, end);
    }
    ends[i] = end += writeKey(keys[i], buffer, end);
  }
  return [buffer, ends];
}

module.exports = { ROOM, pack, writeKey };
