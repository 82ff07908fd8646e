// The questions before an action that changes rows, or stops them.

/** @import { DeadLetter, LetterPage, Order, View } from "../types.js" */
import { capitalized, place, plural } from "../format.js";
import { html } from "../lit.js";
import { ask } from "./dialog.js";

/**
 * @param {string} subject
 * @param {Order} order
 * @param {View} body
 */
function confirm(subject, order, body) {
  const verb = capitalized(order.action.replace(" all", ""));
  ask({ title: `${verb} ${subject}?`, body: () => body, verb: () => verb, order: () => order });
}

/**
 * @param {string} table
 * @param {string} sink empty for all of the table's
 */
export function confirmRepair(table, sink) {
  confirm(
    place(table, sink),
    { action: "repair", table, sink },
    html`<p>
      It compares the table again, and has the rows that differ read from the source. That writes over edits on the
      target, and deletes the extra rows that the sink answers for. Every sink of the table gets the rows that are read.
    </p>`,
  );
}

/**
 * @param {string} sink
 * @param {string} table empty for all of the sink's
 */
export function confirmPause(sink, table) {
  confirm(
    table ? place(table, sink) : `sink ${sink}`,
    { action: "pause", table, sink },
    html`<p>The target gets no change until you resume. Records wait in Kafka, for as long as their retention.</p>`,
  );
}

const discarding = html`<p>Nothing is applied, so the target differs until it is repaired.</p>`;

/** @param {DeadLetter} letter */
export function confirmDiscard({ id, table, sink, key }) {
  confirm(`the change to ${key} of ${place(table, sink)}`, { action: "discard", table, sink, letter: id }, discarding);
}

/**
 * @param {string} table empty for every table's
 * @param {number} total
 */
const allLetters = (table, total) => `all ${plural(total, "dead letter")}${table ? ` of ${table}` : ""}`;

/**
 * It also takes the letters that have come since they were counted, as a retry loses nothing.
 * @param {string} table
 * @param {LetterPage} counted
 */
export function confirmRetryAll(table, { total }) {
  confirm(
    allLetters(table, total),
    { action: "retry all", table },
    html`<p>Their rows are read from the source again. Where they are very many, their whole table is.</p>`,
  );
}

/**
 * It leaves open the letters that have come since they were counted, as nobody has agreed to lose those.
 * @param {string} table
 * @param {LetterPage} counted
 */
export function confirmDiscardAll(table, { total, end }) {
  confirm(allLetters(table, total), { action: "discard all", table, before: end }, discarding);
}
