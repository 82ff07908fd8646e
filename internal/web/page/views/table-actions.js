// What a table's row in the list and its own page both offer.

/** @import { Listed, Pipeline } from "../types.js" */
import { count, place } from "../format.js";
import { allJobs, startJob } from "../jobs.js";
import { html, nothing } from "../lit.js";
import { confirmResync } from "./resync.js";
import { action } from "./widgets.js";

/**
 * @param {Pipeline} pipeline
 * @param {Listed} row
 * @param {string} sink empty for all of the table's
 */
export function tableActions({ has_source }, { table, topic, sinks, dropped }, sink) {
  // A table has no topic if capture has held it from the start.
  if (!has_source || dropped || !topic) return nothing;
  const of = place(table, sink);
  return html`
    ${sinks.length ? action("Verify", () => startJob({ action: "verify", table, sink }), { of }) : nothing}
    ${action("Resync", () => confirmResync(table, sink), { of })}
  `;
}

/**
 * A read of the table that no job shows, such as a first snapshot or a command's resync.
 * @param {Listed} row
 */
export function readProgress({ table, snapshot }) {
  if (!snapshot) return nothing;
  const followed = allJobs().some((job) => job.table === table && job.action === "resync" && !job.ended);
  if (followed) return nothing;
  const { reason, rows, estimate, applied } = snapshot;
  const total = Math.max(estimate, rows);
  return html`<p class="controls read">
    <progress aria-label="Rows applied" value=${applied} max=${total + 1}></progress>
    <span>Reading (${reason}): ${count(rows)} of about ${count(total)} rows read, ${count(applied)} applied</span>
    ${action("Cancel", () => startJob({ action: "cancel resync", table }), { of: `the read of ${table}` })}
  </p>`;
}
