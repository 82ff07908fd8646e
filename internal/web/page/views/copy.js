// One table in one sink.

/** @import { Description, Listed, Pipeline, Point, Problem, SinkDescription, SinkStatus } from "../types.js" */
import { capitalized, count, inWords, lag, place, plural } from "../format.js";
import { startJob, tableJobs } from "../jobs.js";
import { html, nothing } from "../lit.js";
import { acceptButton } from "./accept.js";
import { chart } from "./chart.js";
import { confirmPause, confirmRepair } from "./confirmations.js";
import { jobCards } from "./job.js";
import { tableActions } from "./table-actions.js";
import { action, advice, pill, since, when } from "./widgets.js";

/** @param {Problem} problem */
export function problemBox(problem) {
  return html`<div class="problem box bad">
    <p>
      <strong>${capitalized(inWords(problem.kind))}</strong>
      ${problem.since ? html`<span class="quiet">${since(problem.since)}</span>` : nothing}
    </p>
    ${advice(problem)}
  </div>`;
}

/**
 * @param {Pipeline} pipeline
 * @param {Listed} row
 * @param {SinkStatus} status
 * @param {Point[]} history
 * @param {Description} [description]
 */
export function copyCard(pipeline, row, status, history, description) {
  const { sink } = status;
  const details = description?.sinks.find((each) => each.sink === sink);
  return html`<section class="card copy" tabindex="-1" data-sink=${sink}>
    <div class="controls">
      <h2>Sink ${sink} ${pill(status.state)}</h2>
      ${row.sinks.length > 1 ? tableActions(pipeline, row, sink) : nothing}
      ${cures(row.table, status, details)} ${pipeline.can_pause ? pauseButton(row.table, status) : nothing}
    </div>
    ${status.problems.map(problemBox)} ${jobCards(tableJobs(row, sink))}
    <div class="pair">${facts(pipeline, status, details)} ${chart("Lag", history, (n) => plural(n, "record"))}</div>
  </section>`;
}

/**
 * @param {string} table
 * @param {SinkStatus} status
 * @param {SinkDescription} [details]
 */
function cures(table, { sink, problems }, details) {
  const of = place(table, sink);
  const repairable = problems.some((problem) => problem.cure.endsWith(" --repair"));
  return html`
    ${repairable ? action("Repair", () => confirmRepair(table, sink), { of }) : nothing}
    ${acceptButton(table, sink)}
    ${details?.accepted.length ? action("Undo accept", () => startJob({ action: "undo accept", table, sink }), { of }) : nothing}
  `;
}

/**
 * @param {string} table
 * @param {SinkStatus} status
 */
function pauseButton(table, { sink, paused_since }) {
  const of = place(table, sink);
  if (paused_since) return action("Resume", () => startJob({ action: "resume", table, sink }), { of });
  return action("Pause", () => confirmPause(sink, table), { of });
}

/**
 * @param {Pipeline} pipeline
 * @param {SinkStatus} status
 * @param {SinkDescription} [details]
 */
function facts(pipeline, status, details) {
  /** @type {(name: string, value: unknown) => unknown} */
  const fact = (name, value) => (value ? html`<dt>${name}</dt><dd>${value}</dd>` : nothing);
  return html`<dl>
    ${fact("Lag", lag(status))} ${fact("Paused since", status.paused_since && when(status.paused_since))}
    ${fact("Last proven equal", status.proven_equal ? when(status.proven_equal) : "never")}
    ${fact("Audit", auditOf(pipeline, status, details))} ${fact("Accepted", details?.accepted.join("; "))}
    ${fact("Parked rows", count(status.parked))} ${fact("Dead letters", count(status.dead_letters))}
  </dl>`;
}

/**
 * @param {Pipeline} pipeline
 * @param {SinkStatus} status
 * @param {SinkDescription} [details]
 */
function auditOf({ summary }, { not_compared }, details) {
  if (not_compared) return `not compared, as ${not_compared}`;
  if (summary.audit.off) return "off";
  return details?.audited ? `under way, at ${plural(details.audited, "row")}` : "on";
}
