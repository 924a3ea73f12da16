const LOCALE = "en";
const MOST_LISTED = 5;
const TENTHS = new Intl.NumberFormat(LOCALE, { style: "percent", minimumFractionDigits: 1 });
const SMALL = new Intl.NumberFormat(LOCALE, {
  style: "percent",
  minimumSignificantDigits: 2,
  maximumSignificantDigits: 2,
});
const SIGNED = new Intl.NumberFormat(LOCALE, { style: "percent", signDisplay: "exceptZero" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} value */
export const number = (value) => value.toLocaleString(LOCALE);

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** The first few, and how many more there are. @param {string[]} names */
export const listed = (names) =>
  names.slice(0, MOST_LISTED).join(", ") +
  (names.length > MOST_LISTED ? ` and ${number(names.length - MOST_LISTED)} more` : "");

/** Keeps two digits of a share that is tiny because the ring is large. @param {number} fraction */
export const percent = (fraction) => (fraction > 0 && fraction < 0.01 ? SMALL : TENTHS).format(fraction);

/** How far a share is from its ideal. @param {number} load Their ratio. */
export const deviation = (load) => SIGNED.format(load - 1).replace("-", "−");

/** The server's texts start in lower case. @param {string} text */
export const sentence = (text) => text.replace(/^[a-z]/, (first) => first.toUpperCase());

/** @param {string} timestamp */
export const moment = (timestamp) => MOMENT.format(new Date(timestamp));
