// Numbers and times as people read them.

/** @import { SinkStatus } from "./types.js" */

const numbers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });
// This locale writes dates as ISO 8601 does.
const times = new Intl.DateTimeFormat("sv-SE", { dateStyle: "short", timeStyle: "medium" });

/** @param {number} number */
export const count = (number) => numbers.format(number);

/**
 * @param {number} number
 * @param {string} one
 */
export const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 2 ** 10) return plural(bytes, "byte");
  return bytes < 2 ** 20 ? `${count(bytes / 2 ** 10)} KiB` : `${count(bytes / 2 ** 20)} MiB`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** @param {string} time */
export const dateAndTime = (time) => times.format(Date.parse(time));

/** @param {SinkStatus} sink */
export function lag({ lag_records, lag_seconds }) {
  if (lag_records === null) return "unknown";
  return lag_records && lag_seconds ? `${count(lag_records)} (${duration(lag_seconds)})` : count(lag_records);
}

/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * @param {string} table
 * @param {string} sink empty for all of the table's
 */
export const place = (table, sink) => (sink ? `${table} in ${sink}` : table);

/** @param {string} kind of a problem */
export const inWords = (kind) => kind.replaceAll("_", " ");
